package preflight

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/installer/installtemplate"
)

// The test's own namespace has this host's address on its loopback, and no route to any other.
func TestTheURLsThatMachinesWouldCall(t *testing.T) {
	own := netip.MustParseAddr("192.0.2.1")
	if out, err := exec.Command("ip", "address", "replace", "192.0.2.1/32", "dev", "lo").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/a.sh" {
			http.NotFound(w, r)
		}
	}))
	listener, err := net.Listen("tcp", "192.0.2.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_ = server.Listener.Close()
	server.Listener = listener
	server.Start()
	defer server.Close()

	for _, test := range []struct {
		use  installtemplate.Use
		urls string
		want []string
	}{
		{installtemplate.Metadata, "http://192.0.2.1:50061", nil},
		{installtemplate.Metadata, "http://192.0.2.1:7172 http://192.0.2.190:7172", []string{"warning … tinkerbellIP, which nothing will hold"}},
		{installtemplate.Metadata, "http://192.0.2.190:50061", []string{"error … nothing will hold … port 50061 of 192.0.2.1"}},
		{installtemplate.Metadata, "http://192.0.2.1:5006", []string{"error … nothing answers"}},
		{installtemplate.Metadata, "http://192.0.2.9:50061", []string{"error … never get its user data"}},
		{installtemplate.Called, server.URL + "/a.sh", nil},
		{installtemplate.Called, server.URL + "/b.sh", []string{"error … 404"}},
		{installtemplate.Called, "http://me:SECRET@192.0.2.9/a.sh", []string{"error … names http://192.0.2.9/a.sh"}},
		{installtemplate.Called, "http://198.51.100.9/a.sh", []string{"warning … nothing answers"}},
		{installtemplate.Called, "http://$SERVER/a.sh http://127.0.0.1:1/", nil},
		{installtemplate.Written, server.URL + "/debian https://192.0.2.100:6443", nil},
		{installtemplate.Written, "http://192.0.2.9/", []string{"warning … nothing answers"}},
	} {
		files := &input.Inputs{Machines: machines("192.0.2.11/24"), Cluster: &clusterfile.Cluster{TinkerbellIP: netip.MustParseAddr("192.0.2.190")}}
		files.Cluster.ControlPlane.Endpoint = endpoint
		for url := range strings.FieldsSeq(test.urls) {
			files.Addresses = append(files.Addresses, input.TemplateAddress{Address: installtemplate.Address{Use: test.use, Target: url}})
		}
		expect(t, TemplateURLs(t.Context(), files, own), test.want...)
	}
}

func TestAFolderOfAnotherHookOSIsNoticed(t *testing.T) {
	files := fstest.MapFS{"ours/vmlinuz-x86_64": {}, "ours/licences-x86_64.txt": {}, "theirs/vmlinuz-x86_64": {}}
	server := httptest.NewServer(http.FileServerFS(files))
	defer server.Close()
	for folder, want := range map[string][]string{
		"":                      nil,
		server.URL + "/ours":    nil,
		server.URL + "/theirs":  {"warning … EKS Anywhere's does not work"},
		"http://127.0.0.1:1/os": {"warning … nothing answers"},
	} {
		expect(t, HookImages(t.Context(), &clusterfile.Cluster{HookImagesURL: folder}, arch.AMD64), want...)
	}
}
