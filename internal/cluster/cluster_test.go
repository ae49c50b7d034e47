package cluster

import (
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/clusterfile"
)

func TestWhatASecondRunDoes(t *testing.T) {
	for name, test := range map[string]struct {
		earlier            earlierRun
		plain, withReimage decision
	}{
		"cut short":                   {earlierRun{}, resume, resume},
		"cut short after the install": {earlierRun{installed: true}, resume, resume},
		"finished":                    {earlierRun{installed: true, alive: true}, resume, resume},
		"files mended before install": {earlierRun{changed: true}, startAgain, startAgain},
		"files changed after install": {earlierRun{changed: true, installed: true}, needReimage, startAgain},
		"kubeadm failed":              {earlierRun{installed: true, broken: true}, needReimage, startAgain},
		"a working cluster, changed":  {earlierRun{changed: true, installed: true, alive: true}, resumeUnchanged, resumeUnchanged},
	} {
		if plain, withReimage := test.earlier.decide(false), test.earlier.decide(true); plain != test.plain || withReimage != test.withReimage {
			t.Errorf("%s: got %d, and %d with --reimage; want %d and %d", name, plain, withReimage, test.plain, test.withReimage)
		}
	}
}

func TestTheImagesVersionMustBeTheFiles(t *testing.T) {
	for text, want := range map[string]struct{ version, problem string }{
		"v1.34.3":              {"v1.34.3", ""},
		"1.34.2-eks-1-34-7\n":  {"v1.34.2", ""},
		"v1.33.1":              {"v1.33.1", "the image holds Kubernetes v1.33.1"},
		"1.34":                 {"", "not a whole version"},
		"$(reboot) and 1.34.3": {"", "not a whole version"},
	} {
		version, findings := matchVersion(text, &clusterfile.Cluster{KubernetesVersion: "1.34"})
		problem := ""
		if len(findings) > 0 {
			problem = findings[0].Problem
		}
		if version != want.version || !strings.Contains(problem, want.problem) || (problem == "") != (want.problem == "") {
			t.Errorf("%q: got %q and %q, want %q and %q", text, version, problem, want.version, want.problem)
		}
	}
}
