package main

import (
	"bytes"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/ingot/ingot/internal/base/arch"
)

// smallRelease enters a checkout whose programs are only their architecture's name.
// The tests in e2e pack and run the real ones.
func smallRelease(t *testing.T, version string) *release {
	t.Helper()
	checkout := t.TempDir()
	if err := os.CopyFS(filepath.Join(checkout, sources), os.DirFS(".")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(checkout)
	t.Setenv("DOCKER_CONFIG", checkout)
	r := &release{version: version, date: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), shared: tree{}, scratch: t.TempDir()}
	err := errors.Join(r.add(r.shared, zshCompletions, nil), r.add(r.shared, "share/doc/ingot/LICENSE", nil))
	for _, a := range arch.All() {
		files := r.installation(a)
		for _, program := range []string{files["bin/ingot"], files["bin/ingot-agent"]} {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(program), 0o700), os.WriteFile(program, []byte("for "+a), 0o600))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func shell(t *testing.T, script string) string {
	t.Helper()
	text, err := exec.Command("bash", "-e", "-o", "pipefail", "-c", script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, text)
	}
	return string(text)
}

func TestEachArchitectureGetsItsOwnPrograms(t *testing.T) {
	r := smallRelease(t, "v1.2.0-rc.1+dirty")
	for _, a := range arch.All() {
		if err := errors.Join(r.writeDeb(a, "."), r.writeTarball(a, "."), r.writeImages(t.Context(), options{hosts: []arch.Arch{a}, image: "localhost/ingot:latest"})); err != nil {
			t.Fatal(err)
		}
		t.Setenv("a", a.String())
		got := shell(t, `mkdir -p $a/{deb,tar,image}
			dpkg-deb -x ingot_1.2.0~rc.1+dirty_$a.deb $a/deb
			tar -C $a/tar --strip-components=1 -xzf ingot_1.2.0-rc.1+dirty_linux_$a.tar.gz
			tar -xOf ingot-image-$a.tar --wildcards '*.tar.gz' | tar -C $a/image -xz
			dpkg-deb -f ingot_*_$a.deb Architecture
			find $a -path '*/bin/*' -perm 755 -exec cat {} +
			grep -h ^ExecStart= $a/{deb/usr,tar}/`+unit+` | cut -d ' ' -f 1`)
		if want := a.String() + "\n" + strings.Repeat("for "+a.String(), 6) + "ExecStart=/usr/bin/ingot\nExecStart=/usr/local/bin/ingot\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestPackingAgainGivesTheSameBytes(t *testing.T) {
	r := smallRelease(t, "unknown")
	pack := func() string {
		if err := errors.Join(r.writeDeb(arch.ARM64, "."), r.writeTarball(arch.ARM64, "."), r.writeImages(t.Context(), options{hosts: arch.All(), image: "localhost/ingot"})); err != nil {
			t.Fatal(err)
		}
		return shell(t, "dpkg-deb --info ingot_*.deb && sha256sum ingot[-_]*")
	}
	first := pack()
	// Archives count in seconds.
	shell(t, "chmod -R g+rw . && find . -exec touch -d yesterday {} + && sleep 1")
	if second := pack(); second != first {
		t.Errorf("got\n%sand then\n%s", first, second)
	}
}

func TestOnlyAPushReachesTheRegistry(t *testing.T) {
	r := smallRelease(t, "v1.2.0")
	var requests bytes.Buffer
	server := httptest.NewServer(registry.New(registry.Logger(log.New(&requests, "", 0))))
	defer server.Close()
	o := options{hosts: arch.All(), image: server.Listener.Addr().String() + "/ingot:v1"}
	if err := r.writeImages(t.Context(), o); err != nil || requests.Len() > 0 {
		t.Fatalf("got %v, and the requests %q", err, &requests)
	}
	o.push = true
	tag, err := name.NewTag(o.image)
	if err := errors.Join(err, r.writeImages(t.Context(), o)); err != nil {
		t.Fatal(err)
	}
	for _, a := range arch.All() {
		pushed, pullErr := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: a.String()}))
		saved, readErr := tarball.ImageFromPath("ingot-image-"+a.String()+".tar", &tag)
		if err := errors.Join(pullErr, readErr); err != nil {
			t.Fatal(err)
		}
		got, pullErr := pushed.RawConfigFile()
		want, readErr := saved.RawConfigFile()
		if err := errors.Join(pullErr, readErr); err != nil || !bytes.Equal(got, want) || !bytes.Contains(got, []byte(`"architecture":"`+a+`"`)) {
			t.Errorf("for %s the registry has %s, want %s: %v", a, got, want, err)
		}
	}
}

func TestAFailedWriteLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	err := publish(filepath.Join(dir, "ingot.deb"), func(io.Writer) error { return io.ErrShortWrite })
	if left, _ := os.ReadDir(dir); !errors.Is(err, io.ErrShortWrite) || len(left) > 0 {
		t.Errorf("got %v, and the files %v", err, left)
	}
}
