package osimage

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/image/layer"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/lab/layouttest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("got %v, want %q", got, want)
	}
}

func plainLayout() layouttest.Layout {
	return layouttest.Layout{Label: "gpt", Root: 1, Parts: []layouttest.Part{{Number: 1, MiB: 16, Type: "linux", Filesystem: "ext4"}}}
}

// system returns the files of a stock Ubuntu, and more.
func system(more map[string]string) map[string]string {
	files := map[string]string{"etc/fstab": "", "usr/lib/os-release": "NAME=Ubuntu\nID=ubuntu\nID_LIKE=debian\n", "etc/cloud/cloud.cfg": "{}\n"}
	maps.Copy(files, more)
	return files
}

func newLayer(t *testing.T, version string, a arch.Arch) string {
	head, err := layer.ArchiveHead(layer.Manifest{FormatVersion: layer.FormatVersion, KubernetesVersion: version, Architecture: a.Kernel(), EtcdImageTag: "3.5.16-0"})
	must(t, err)
	path := filepath.Join(t.TempDir(), "layer.tar.zst")
	must(t, os.WriteFile(path, zstd.EncodeTo(nil, head), 0o600))
	return path
}

func newRequest(t *testing.T, source, family string) Request {
	return Request{
		Cluster: &clusterfile.Cluster{KubernetesVersion: "1.34"}, CacheDir: t.TempDir(), Arch: arch.AMD64,
		Group: clusterfile.NodeGroup{OSImageURL: source, NoImage: source == "", OSFamily: family},
	}
}

// prepare returns also what was said.
func prepare(t *testing.T, request Request) (Ready, string, error) {
	t.Helper()
	checked, findings := Check(t.Context(), request)
	if len(findings) > 0 || checked.Known() {
		t.Fatalf("got %v, and Known is %t", findings, checked.Known())
	}
	var said strings.Builder
	ready, err := checked.Prepare(t.Context(), image.NewCache(request.CacheDir), func(format string, args ...any) { fmt.Fprintf(&said, format+"\n", args...) }, nil)
	return ready, said.String(), err
}

func TestEveryLayoutIsToldByContent(t *testing.T) {
	for _, layout := range layouttest.All() {
		t.Run(layout.Name, func(t *testing.T) {
			t.Parallel()
			stock, files := strings.HasPrefix(layout.Name, "stock"), system(nil)
			if !stock {
				files[versionFile] = "v1.34.2-eks-1-34-7\n"
			}
			request := newRequest(t, layout.Build(t, files), clusterfile.RedHat)
			wantVersion, wantLayer, wantFamily := "v1.34.2", "", clusterfile.Ubuntu
			if layout.RootFilesystem() == "xfs" {
				_, _, err := prepare(t, request)
				wantText(t, err, "if it has kubeadm, give its version with --image-kubernetes-version")
				request.Layers = []string{newLayer(t, "v1.34.3", arch.AMD64)}
				if ready, _, err := prepare(t, request); err != nil || ready.Layer != request.Layers[0] {
					t.Errorf("with a layer: got %+v, %v", ready, err)
				}
				request.Layers, request.KubernetesVersion, wantFamily = nil, "1.34.2", clusterfile.RedHat
			} else if request.Layers = []string{newLayer(t, "v1.34.3", arch.AMD64)}; stock {
				wantVersion, wantLayer = "v1.34.3", request.Layers[0]
			}
			ready, said, err := prepare(t, request)
			must(t, err)
			if ready.Source != request.Group.OSImageURL || ready.Layer != wantLayer || ready.Manifest.KubernetesVersion != wantVersion || ready.Manifest.OSFamily != wantFamily {
				t.Errorf("got %+v, want %s %s with the layer %q", ready, wantFamily, wantVersion, wantLayer)
			}
			if strings.Contains(said, "the image is ubuntu, and the image decides") != (wantFamily == clusterfile.Ubuntu) || strings.Contains(said, "needs the internet") == stock {
				t.Errorf("it said:\n%s", said)
			}
		})
	}
}

func TestAServerElsewhereIsNotSentForThisHostsFiles(t *testing.T) {
	stock := plainLayout().Build(t, system(nil))
	web := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(stock))))
	defer web.Close()
	requestFor := func(source string) Request {
		request := newRequest(t, source, clusterfile.Ubuntu)
		request.Elsewhere = "pod"
		return request
	}
	for _, source := range []string{stock, ""} {
		_, findings := Check(t.Context(), requestFor(source))
		wantText(t, findings, "on pod cannot read this host's files")
	}
	_, _, err := prepare(t, requestFor(web.URL+"/"+filepath.Base(stock)))
	wantText(t, err, "on pod cannot read a layer on this host")
}

func TestAnUnusableImageIsRefused(t *testing.T) {
	t.Parallel()
	for want, files := range map[string]map[string]string{
		"has no cloud-init":                       {"etc/fstab": "", versionFile: "v1.34.2"},
		"kubeadm, but no /etc/kubernetes-version": system(map[string]string{"usr/bin/kubeadm": ""}),
		"the image holds Kubernetes v1.33.1":      system(map[string]string{versionFile: "v1.33.1"}),
		"not a whole version":                     system(map[string]string{versionFile: "1.34"}),
	} {
		_, _, err := prepare(t, newRequest(t, plainLayout().Build(t, files), ""))
		wantText(t, err, want)
	}
}

func TestAStockImageWithoutALayerGetsOneBuilt(t *testing.T) {
	request := newRequest(t, plainLayout().Build(t, system(nil)), "")
	t.Setenv("PATH", t.TempDir())
	_, _, err := prepare(t, request)
	wantText(t, err, "lacks mmdebstrap")
	wantText(t, err, "pass that file as --kubernetes-layer")
}

func TestTheFlagsAreCheckedTogether(t *testing.T) {
	request := newRequest(t, filepath.Join(t.TempDir(), "absent.img"), "")
	request.KubernetesVersion, request.Layers = "latest", []string{newLayer(t, "v1.33.1", arch.AMD64)}
	_, findings := Check(t.Context(), request)
	for _, want := range []string{"not a whole version", "the layer holds Kubernetes v1.33.1", "absent.img"} {
		wantText(t, findings, want)
	}
	request.Layers = []string{"osimage.go"}
	_, findings = Check(t.Context(), request)
	wantText(t, findings, "is not a Kubernetes layer")
}

func TestTheHeadIsEnoughForSome(t *testing.T) {
	only := func(kind string) string {
		return layouttest.Layout{Label: "gpt", Parts: []layouttest.Part{{Number: 1, MiB: 1, Type: kind}}}.Build(t, nil)
	}
	request := newRequest(t, only(disk.BottlerocketPrivate), clusterfile.Ubuntu)
	got, findings := Check(t.Context(), request)
	wantText(t, findings, "takes it for v1.34.0")
	wantText(t, findings, "the image is bottlerocket")
	if !got.Known() || !got.Bottlerocket || got.Manifest.KubernetesVersion != "v1.34.0" || findings.HasErrors() {
		t.Errorf("got %+v, %v", got.Ready, findings)
	}
	request.KubernetesVersion, request.Group.OSFamily = "1.34.5", clusterfile.Bottlerocket
	if got, findings = Check(t.Context(), request); got.Manifest.KubernetesVersion != "v1.34.5" || len(findings) > 0 {
		t.Errorf("got %+v, %v", got.Ready, findings)
	}

	own := only(layer.PartitionType)
	layouttest.Run(t, `{"formatVersion": 1, "osFamily": "debian", "kubernetesVersion": "v1.34.3"}`, "dd", "of="+own, "bs=1M", "seek=1", "conv=notrunc")
	request = newRequest(t, own, clusterfile.Bottlerocket)
	got, findings = Check(t.Context(), request)
	wantText(t, findings, "the image is debian")
	ready, err := got.Prepare(t.Context(), image.NewCache(request.CacheDir), t.Errorf, nil)
	if err != nil || !got.Known() || ready.Bottlerocket || ready.Layer != "" || ready.Manifest.KubernetesVersion != "v1.34.3" {
		t.Errorf("got %+v, %v", ready, err)
	}
}
