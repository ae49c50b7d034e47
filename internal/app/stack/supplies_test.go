package stack

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/store/management"
)

func TestAReplicaServesOnlyItsAllowedFiles(t *testing.T) {
	dir := t.TempDir()
	for _, file := range []string{"images/os.tar", "images-private/token"} {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, file), []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(dir)
	host, token := Host{CacheDir: t.TempDir()}, dir+"/images-private/token"
	s := &Stack{Log: zap.NewNop(), Images: host.Images(), options: Options{Host: host}}
	if _, err := s.supplies().Archive(t.Context(), token); err != nil {
		t.Errorf("with a state folder: %v", err)
	}

	s.options.Cluster, s.options.AllowedFolders = &management.Cluster{}, []string{dir + "/images"}
	if _, err := s.supplies().Archive(t.Context(), dir+"/images/os.tar"); err != nil {
		t.Errorf("an allowed file: %v", err)
	}
	for _, source := range []string{
		token, "images-private/token", dir + "/images/../images-private/token",
		"file://" + token, "FILE://" + token, "file://" + dir + "/images/%2e%2e/images-private/token",
	} {
		_, archiveErr := s.supplies().Archive(t.Context(), source)
		_, _, imageErr := s.offerImage(t.Context(), source)
		for _, err := range []error{archiveErr, imageErr} {
			if err == nil || !strings.Contains(err.Error(), "--allow-files") {
				t.Errorf("%s gave %v, want a refusal that names the flag", source, err)
			}
		}
	}
	for _, source := range []string{"http://192.0.2.5/os.img", "HTTPS://images.example/os.img", "oci://registry.example/os:1"} {
		if err := s.options.checkSource(source); err != nil {
			t.Errorf("a URL: %v", err)
		}
	}
}
