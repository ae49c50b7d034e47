package layer

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"
)

func TestAnArchiveStartsWithItsManifest(t *testing.T) {
	want := Manifest{FormatVersion: FormatVersion, KubernetesVersion: "v1.34.3", PreKubeadmCommands: []string{"a"}}
	head, err := ArchiveHead(want)
	if err != nil || len(head) != ArchiveHeadSize {
		t.Fatalf("got %d bytes, %v", len(head), err)
	}
	members, err := exec.Command("tar", "-c", "archive.go").Output()
	if err != nil {
		t.Fatal(err)
	}
	save := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "layer.tar.zst")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	good := save(zstd.EncodeTo(nil, append(head, members...)))
	got, err := ReadArchive(good)
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
	if list, err := exec.Command("tar", "-tf", good).CombinedOutput(); string(list) != manifestMember+"\narchive.go\n" {
		t.Errorf("tar lists %q, %v", list, err)
	}
	for want, path := range map[string]string{
		"does not start with": save(zstd.EncodeTo(nil, members)),
		"not a tar archive":   save(head),
		"unexpected EOF":      save(zstd.EncodeTo(nil, head[:1000])),
		"has format 7":        save(zstd.EncodeTo(nil, bytes.Replace(head, []byte(`": 1`), []byte(`": 7`), 1))),
		"not a regular file":  t.TempDir(),
	} {
		if _, err := ReadArchive(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
