package cluster

import (
	"slices"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/installer/nodeprogram"
)

func TestNodesOfTheFirstReleaseGetTheServiceInPlace(t *testing.T) {
	s := running(t)
	s.controlPlane.Spec.KubeadmConfigSpec.Files, s.configs[0].Spec.Template.Spec.Files = nil, nil
	p := planFor(t, s, clusterfile.Choices{})
	for _, g := range p.groups {
		if len(g.changed) > 0 || !slices.Equal(g.changedInPlace, []string{serviceSetting}) {
			t.Errorf("%s is installed anew for %q, and changes %q in place", g.Name, g.changed, g.changedInPlace)
		}
	}
	if p.ChangesNodes() {
		t.Error("`create cluster` would say that the files have changed")
	}
	missing := Sources{NodeProgram: func(a arch.Arch) (string, error) { return nodeprogram.Find(t.TempDir(), a) }}
	p.groups[0].image.machineArch = arch.ARM64
	if findings := p.checkNodeProgram(missing, p.groups[0]); !strings.Contains(findings.ErrorText(), "GOARCH=arm64") {
		t.Errorf("on a host that lacks the program, got %v", findings)
	}
}
