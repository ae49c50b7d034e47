package cluster

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/workflows"
)

func TestWhatATemplateFetchesIsChecked(t *testing.T) {
	const cases, deadURL = "../../cmd/ingot/testdata/cases/templates/", "http://198.18.0.2:8080/os.raw.gz"
	text, err := os.ReadFile(cases + "dead-image-url.yaml")
	must(t, err)
	image := imageFor(t, "x86_64")
	server := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(image))))
	defer server.Close()
	liveURL := server.URL + "/" + filepath.Base(image)
	const seed = "{name: seed, image: nocloud-seed}"
	archive := func(url string) string {
		return "{name: a, image: archive2disk, environment: {DEST_DISK: /dev/nvme0n1p2, FS_TYPE: ext4, DEST_PATH: /, " +
			"TARFILE_CHECKSUM: 'sha256:00', ARCHIVE_URL: '" + url + "'}}"
	}
	for name, test := range map[string]struct{ imageURL, action, want string }{
		"a live image, which tells its version": {liveURL, seed, ""},
		"a dead image":                          {"http://me:SECRET@127.0.0.1:1/os.raw.gz", seed, "c.yaml:42: error"},
		"a page in place of an image":           {server.URL + "/", seed, "c.yaml:42: error"},
		"a file that may not be read":           {image, seed, "permission denied"},
		"a missing archive":                     {liveURL, archive(server.URL + "/absent.tar"), "404"},
		"another archive":                       {liveURL, archive(liveURL), `TARFILE_CHECKSUM is "sha256:00"`},
		"a missing container":                   {liveURL, "{name: a, image: '127.0.0.1:1/tool:v1'}", "c.yaml:44: error"},
	} {
		path := filepath.Join(t.TempDir(), "c.yaml")
		must(t, os.WriteFile(path, []byte(strings.NewReplacer(deadURL, test.imageURL, seed, test.action).Replace(string(text))), 0o600))
		files, findings := input.Load(path, cases+"hardware.csv", input.Options{Preview: workflows.Preview})
		if findings.HasErrors() {
			t.Fatalf("%s: %v", name, findings)
		}
		p, _ := NewPlan(&State{Name: "demo"}, files)
		findings = p.Inspect(t.Context(), Sources{CacheDir: t.TempDir(), CheckPath: func(string) error { return fs.ErrPermission }})
		got := fmt.Sprint(findings)
		if findings.HasErrors() != (test.want != "") || !strings.Contains(got, test.want) || strings.Contains(got, "SECRET") {
			t.Errorf("%s: got %s, want %q", name, got, test.want)
		}
	}
}

func TestTheControllerRefusesATemplateAsValidateDoes(t *testing.T) {
	const cases = "../../cmd/ingot/testdata/cases/templates/"
	files, want := input.Load(cases+"step-after-reboot.yaml", cases+"hardware.csv", input.Options{Preview: workflows.Preview})
	s := &State{Name: "demo"}
	if _, got := s.Check(files.Cluster); len(want) != 1 || !strings.Contains(fmt.Sprint(got), want[0].String()) {
		t.Errorf("got %v, want %v among them", got, want)
	}
}
