package timeline

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func TestTheManualHasASectionForEachSymptom(t *testing.T) {
	page, err := os.ReadFile("../../../docs/troubleshooting.md")
	if err != nil {
		t.Fatal(err)
	}
	openings := []string{netbootLoop.symptom + "\n", diskLoop.symptom + "\n"}
	for _, w := range waits {
		patience := fmt.Sprintf("%.0f second", w.patience.Seconds())
		if w.patience%time.Minute == 0 {
			patience = fmt.Sprintf("%.0f minute", w.patience.Minutes())
		}
		openings = append(openings, w.symptom+"\n\nAfter "+patience)
	}
	for _, opening := range openings {
		if !strings.Contains(string(page), "### "+opening) {
			t.Errorf("no section starts with %q", opening)
		}
	}
}
