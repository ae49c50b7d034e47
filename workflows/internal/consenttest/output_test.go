package consenttest

import (
	"strings"

	"github.com/ingot/ingot/workflows/internal/sitetest"
)

// said returns a run's findings, questions and last words. It leaves out the lines that name
// machines whatever happens: the timeline, and the warning that a router is in between.
func said(run *sitetest.Run) string {
	var text strings.Builder
	for line := range strings.Lines(run.Output()) {
		if !strings.HasPrefix(line, "[") && !strings.HasPrefix(line, "warning: interface") {
			text.WriteString(line)
		}
	}
	return text.String()
}

func (s *site) wantNamed(run *sitetest.Run, names ...string) {
	s.Helper()
	for _, name := range names {
		if !strings.Contains(said(run), name) {
			s.Fatalf("ingot does not name %s in:\n%s", name, said(run))
		}
	}
}

func (s *site) wantUnnamed(run *sitetest.Run, names ...string) {
	s.Helper()
	for _, name := range names {
		if strings.Contains(said(run), name) {
			s.Fatalf("ingot names %s in:\n%s", name, said(run))
		}
	}
}

// wantRefusal checks that a run erases nothing, leaves every node its power, fails, and says these names.
func (s *site) wantRefusal(run *sitetest.Run, names ...string) *sitetest.Run {
	s.Helper()
	run.Wait()
	s.wantLosses()
	s.wantNamed(run.Exit(1), names...)
	return run
}
