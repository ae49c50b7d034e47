package finding

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func text(t *testing.T, l List) string {
	t.Helper()
	var out strings.Builder
	if err := l.WriteText(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTextIsOrderedByFileAndLine(t *testing.T) {
	got := text(t, List{
		Place{Field: "UDP 67"}.Error("is held", "stop it"),
		Place{File: "h.csv", Line: 10, Field: "di\x1bsk", Value: "a\nb"}.Warning("is odd", ""),
		Place{File: "h.csv", Line: 9}.Error("is short", "add a cell"),
		Place{File: "c.yaml"}.Error("is empty", "fill it"),
	})
	want := `c.yaml: error: is empty
    fix: fill it
h.csv:9: error: is short
    fix: add a cell
h.csv:10: warning: di sk "a\nb": is odd
error: UDP 67: is held
    fix: stop it
3 errors, 1 warning
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got := text(t, nil); got != "" {
		t.Errorf("an empty list printed %q", got)
	}
}

func TestARepeatedFaultBuriesNoOther(t *testing.T) {
	var l List
	for line := range 1000 {
		l.Add(Place{File: "h.csv", Line: line + 1, Field: "disk", Value: strings.Repeat("é", 1000)}.Error("is odd", ""))
	}
	l.Add(Place{File: "h.csv", Line: 2000, Field: "mac"}.Error("is the last", ""))
	if got := text(t, l); !strings.Contains(got, "is the last") || !strings.Contains(got, "1001 errors, 0 warnings (980 not shown") || !strings.Contains(got, `"`+strings.Repeat("é", 120)+`..."`) {
		t.Errorf("got:\n%s", got)
	}
}

func TestJSON(t *testing.T) {
	warning := Place{File: "h.csv", Line: 2, Field: "mac", Value: "<x>"}.Warning("is odd", "mend it")
	for want, l := range map[string]List{
		`{"valid":true,"errors":0,"warnings":0,"omitted":0,"findings":[]}`: nil,
		`{"valid":true,"errors":0,"warnings":1,"omitted":0,"findings":[{"severity":"warning","file":"h.csv","line":2,"field":"mac","value":"<x>","problem":"isodd","fix":"mendit"}]}`: {warning},
		`{"valid":false,"errors":1,"warnings":0,"omitted":0,"findings":[{"severity":"error","problem":"no"}]}`:                                                                        {{Problem: "no"}},
	} {
		var out strings.Builder
		if err := l.WriteJSON(&out); err != nil || strings.Join(strings.Fields(out.String()), "") != want {
			t.Errorf("got %s, %v\nwant %s", &out, err, want)
		}
		var back struct{ Findings List }
		if err := json.Unmarshal([]byte(out.String()), &back); err != nil || text(t, back.Findings) != text(t, l) {
			t.Errorf("%s reads back as %v, %v", &out, back, err)
		}
	}
}

func TestNearest(t *testing.T) {
	for word, want := range map[string]string{"cuont": "count", "COUNT": "count", "ｃｏｕｎｔ": "count", "machine_group_ref": "machineGroupRef", "mc": "mac", "id": "", "colour": "", "": ""} {
		if got, found := Nearest(word, []string{"mac", "count", "machineGroupRef"}); got != want || found != (want != "") {
			t.Errorf("Nearest(%q) = %q, %t, want %q", word, got, found, want)
		}
	}
}
