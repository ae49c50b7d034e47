package e2e

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/image/nodeimage"
	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

const (
	node     = "node-1"
	stateDir = labcluster.Name + "/state"
)

// What `create cluster` prints at the points that tests wait for.
const (
	saysPowerOn   = "power on " + node
	saysAgentUp   = "HookOS is up"
	saysInstalled = "restarting into the installed OS"
)

// site is a lab, with the files of a user who wants a cluster on its first machine.
type site struct {
	*lab.Lab
	t testing.TB
}

func newSite(t testing.TB, spec lab.Spec, image string) site {
	t.Helper()
	// The lab has no route out, so HookOS must be in the cache.
	mustRun(t, exec.Command(ingot, "hookos", "build", "-o", t.TempDir()))
	spec.Tethered, spec.Machines[0].Name = true, node
	dir := t.TempDir()
	l, err := lab.Start(t.Context(), dir, ingot, spec)
	if err != nil {
		t.Fatal(err)
	}
	s := adopt(t, l)
	if err := labcluster.WriteInputs(dir, l.Spec().Machines[0], image); err != nil {
		t.Fatal(err)
	}
	return s
}

// adopt ends the lab with the test, and shows its machines' consoles if that failed.
func adopt(t testing.TB, l *lab.Lab) site {
	t.Cleanup(func() {
		for _, m := range l.Spec().Machines {
			if console, err := os.ReadFile(l.ConsoleLog(m.Name)); err == nil && t.Failed() {
				t.Logf("the end of %s's console:\n%s", m.Name, strings.ReplaceAll(string(console[max(0, len(console)-12_000):]), "\x1b", ""))
			}
		}
		l.Close()
		if err := lab.Stop(l.Dir()); err != nil {
			t.Error(err)
		}
	})
	return site{l, t}
}

func (s site) command(program string, args ...string) *exec.Cmd {
	return s.Command(context.Background(), program, args...)
}

func (s site) create(flags ...string) *process {
	s.t.Helper()
	args := []string{"create", "cluster", "-f", labcluster.ClusterFile, "--hardware-csv", labcluster.HardwareFile}
	return start(s.t, s.command(ingot, append(args, flags...)...))
}

// netboot starts `create cluster`, and powers the machine on when told to.
func (s site) netboot(flags ...string) *process {
	s.t.Helper()
	create := s.create(flags...)
	create.await(saysPowerOn, commandLimit)
	s.powerOn()
	return create
}

func (s site) powerOn() {
	s.t.Helper()
	if err := s.PowerOn(s.t.Context(), node); err != nil {
		s.t.Fatal(err)
	}
}

func (s site) powerOff() {
	s.t.Helper()
	if err := s.PowerOff(s.t.Context(), node); err != nil {
		s.t.Fatal(err)
	}
}

// store returns a kubectl command for Ingot's own API server.
func (s site) store(args ...string) *exec.Cmd {
	return s.command("kubectl", append([]string{"--kubeconfig", stateDir + "/kubeconfig"}, args...)...)
}

// edit changes one of the user's files.
func (s site) edit(file, old, replacement string) {
	s.t.Helper()
	path := filepath.Join(s.Dir(), file)
	text, err := os.ReadFile(path)
	if err != nil || !strings.Contains(string(text), old) {
		s.t.Fatalf("%s lacks %q: %v\n%s", file, old, err, text)
	}
	writeFile(s.t, path, strings.Replace(string(text), old, replacement, 1))
}

func writeFile(t testing.TB, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
}

// nodeImage returns the image that `lab up` uses, and builds it if need be.
func nodeImage(t testing.TB) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	path, err := nodeimage.Cached(t.Context(), nodeimage.Options{
		ForLab: true, ForEmulation: !lab.KVMWorks(), CacheDir: filepath.Join(cache, "ingot"),
		Progress: func(step string) { t.Log("node image:", step) }, Log: zap.NewNop(),
	})
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// rootOffset is where the root filesystem of a smallImage starts.
const rootOffset = "9437184"

// smallImage is for tests that end with the workflow. It is laid out like an
// image-builder image, with root on partition 2, but cannot boot.
func smallImage(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	root, image := filepath.Join(dir, "root"), filepath.Join(dir, "small.img")
	writeFile(t, filepath.Join(root, "etc/os-release"), "ID=ubuntu\n")
	writeFile(t, filepath.Join(root, "etc/cloud/cloud.cfg"), "{}\n")
	writeFile(t, filepath.Join(root, "etc/kubernetes-version"), "v"+nodeimage.DefaultVersion+".2-eks-1-34-7\n")
	mustRun(t, exec.Command("truncate", "-s", "144M", image))
	mustRun(t, exec.Command("sgdisk", "-n", "1:1M:+8M", "-t", "1:ef00", "-n", "2:9M:+128M", image))
	mustRun(t, exec.Command("mke2fs", "-q", "-t", "ext4", "-d", root, "-E", "offset="+rootOffset, image, "128M"))
	return image
}

// readInstalled reads a file from a disk that holds a smallImage.
func (s site) readInstalled(disk int, path string) string {
	s.t.Helper()
	return mustRun(s.t, exec.Command("debugfs", "-R", "cat "+path, s.DiskPath(node, disk)+"?offset="+rootOffset))
}

// lastWrite returns the time of a disk's file, which each write moves, however small.
func (s site) lastWrite(machine string, disk int) string {
	s.t.Helper()
	return mustRun(s.t, exec.Command("stat", "--format=%y", s.DiskPath(machine, disk)))
}
