package osimage

import (
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

func TestCiliumNeedsARecentKernel(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		kernels, ciliumVersion string
		cni                    clusterfile.CNI
		isRefused              bool
	}{
		{"5.4.0-200-generic", "", clusterfile.CNICilium, true},
		{"4.18.0-477.10.1.el8_8.x86_64", "", clusterfile.CNICilium, true},
		{"4.18.0-553.el8_10.x86_64", "", clusterfile.CNICilium, false},
		{"5.4.0-200-generic 5.15.0-100-generic", "", clusterfile.CNICilium, false},
		{"5.4.0-200-generic", "1.17.4", clusterfile.CNICilium, false},
		{"5.4.0-200-generic", "", clusterfile.CNIBridge, false},
	} {
		files := system(nil)
		for kernel := range strings.FieldsSeq(test.kernels) {
			files["usr/lib/modules/"+kernel+"/modules.dep"] = ""
		}
		request := newRequest(t, plainLayout().Build(t, files), "")
		request.Cluster.CNI, request.Cluster.Cilium.Version = test.cni, test.ciliumVersion
		checked, findings := Check(t.Context(), request)
		findings.Add(checked.CheckKernel(t.Context(), image.NewCache(request.CacheDir))...)
		if findings.HasErrors() != test.isRefused {
			t.Errorf("%+v: got %v", test, findings)
		}
		if test.isRefused {
			wantText(t, findings, test.kernels)
		}
	}
}
