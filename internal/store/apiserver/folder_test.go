package apiserver_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/ingot/ingot/internal/store/apiserver"
)

// childFolder names the variable that turns the test binary into a server.
const childFolder = "APISERVER_TEST_FOLDER"

func TestMain(m *testing.M) {
	dir := os.Getenv(childFolder)
	if dir == "" {
		os.Exit(m.Run())
	}
	server, err := apiserver.Start(context.Background(), apiserver.Options{Dir: dir, Log: zap.NewNop()})
	if err == nil {
		fmt.Println("ready")
		_, err = io.Copy(io.Discard, os.Stdin)
		err = errors.Join(err, server.Close(), <-server.Done())
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// child is a server in a process of its own. It stops when its input ends.
type child struct {
	*exec.Cmd
	input  io.Closer
	stderr bytes.Buffer
}

func startChild(t *testing.T, dir string) *child {
	t.Helper()
	c := &child{Cmd: exec.CommandContext(t.Context(), os.Args[0])}
	c.Env, c.Stderr = append(os.Environ(), childFolder+"="+dir), &c.stderr
	output, err := c.StdoutPipe()
	must(t, err)
	c.input, err = c.StdinPipe()
	must(t, err)
	must(t, c.Start())
	t.Cleanup(func() {
		_ = c.Wait()
		if c.stderr.Len() > 0 {
			t.Errorf("the server wrote to stderr:\n%s", &c.stderr)
		}
	})
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "ready\n" {
		t.Fatalf("the server said %q", line)
	}
	return c
}

func refusal(t *testing.T, dir string) error {
	t.Helper()
	server, err := apiserver.Start(t.Context(), apiserver.Options{Dir: dir, Log: zap.NewNop()})
	if err == nil {
		t.Fatal("the server started; closing it:", server.Close())
	}
	return err
}

func TestStateSurvivesKillAndCopy(t *testing.T) {
	t.Parallel()
	// Far longer than the path of a Unix socket may be.
	dir := filepath.Join(t.TempDir(), strings.Repeat(strings.Repeat("long é ", 30)+"/", 8))
	first := startChild(t, dir)
	c := connect(t, kubeconfig(t, dir))
	expectPrivate(t, dir)
	if err := refusal(t, dir); !errors.Is(err, apiserver.ErrInUse) || !strings.Contains(err.Error(), dir) {
		t.Errorf("a second server got %q, want ErrInUse with the folder's name", err)
	}
	beforeKill := create(t, c, secret("before-kill"))
	must(t, first.Process.Kill())
	_ = first.Wait()

	// The client still has the first run's port and credential.
	second := startChild(t, dir)
	must(t, reread(t, c, beforeKill))
	beforeStop := create(t, c, secret("before-stop"))
	watch, err := c.Watch(t.Context(), &corev1.SecretList{})
	must(t, err)
	defer watch.Stop()
	<-watch.ResultChan()
	// A stop that waited for the open watch would never end.
	must(t, errors.Join(second.input.Close(), second.Wait()))

	// This copy loses the modes, and finds its port taken by the original.
	elsewhere := filepath.Join(t.TempDir(), "copy")
	must(t, os.CopyFS(elsewhere, os.DirFS(dir)))
	start(t, apiserver.Options{Dir: dir})
	start(t, apiserver.Options{Dir: elsewhere})
	expectPrivate(t, elsewhere)
	copied := connect(t, kubeconfig(t, elsewhere))
	must(t, errors.Join(copied.Delete(t.Context(), beforeKill), copied.Delete(t.Context(), beforeStop)))
	must(t, errors.Join(reread(t, c, beforeKill), reread(t, c, beforeStop)))
}

func expectPrivate(t *testing.T, dir string) {
	t.Helper()
	for _, name := range []string{"apiserver.json", "kubeconfig", "etcd"} {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v, want it private", name, info.Mode())
		}
	}
}

func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		files[path] = string(content)
		return err
	}))
	return files
}

func TestUnreadableFolderIsLeftAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server := start(t, apiserver.Options{Dir: dir})
	kept := create(t, connect(t, server.RESTConfig()), secret("kept"))
	must(t, server.Close())

	identity := filepath.Join(dir, "apiserver.json")
	for content, want := range map[string]string{
		`{"formatVersion": 3}`:                    "format version 3",
		`{"port": "https", "formatVersion": 300}`: "use a newer Ingot",
		`{"formatVersion": 1}`:                    identity + " is damaged; delete it",
		``:                                        identity + " is damaged; delete it",
	} {
		must(t, os.WriteFile(identity, []byte(content), 0o600))
		before := contents(t, dir)
		if err := refusal(t, dir); !strings.Contains(err.Error(), want) {
			t.Errorf("with %q: got %q, want %q in it", content, err, want)
		}
		if !maps.Equal(before, contents(t, dir)) {
			t.Errorf("with %q: the folder was changed", content)
		}
	}

	// The advice is good.
	must(t, os.Remove(identity))
	must(t, reread(t, connect(t, start(t, apiserver.Options{Dir: dir}).RESTConfig()), kept))
}

func TestInterruptedStartLeavesUsableFolder(t *testing.T) {
	t.Parallel()
	options := apiserver.Options{Dir: t.TempDir(), Log: zap.NewNop()}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	// Once on a new folder, and once on a used one.
	for range 2 {
		if _, err := apiserver.Start(ctx, options); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v, want the cancellation", err)
		}
		must(t, start(t, options).Close())
	}
}
