package main

import (
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/ingot/ingot/hookos"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/installer/nodeprogram"
)

// hostIngot is the ingot that this machine can run.
const hostIngot = "bin/ingot"

// tree maps each path in an archive to the file that has its content.
// A path that ends with a slash is an empty folder.
type tree map[string]string

// under returns the same files within a folder.
func (t tree) under(dir string) tree {
	moved := tree{}
	for name, source := range t {
		moved[dir+"/"+name] = source
	}
	return moved
}

// release is what all packages and images of one build share. Paths are relative to a prefix such as /usr.
type release struct {
	// version is the one that `ingot version` prints, and commit is empty if Go recorded none.
	version, commit string
	// date is that of every file. It is the commit's, so that packing again gives the same bytes.
	date    time.Time
	shared  tree
	scratch string
}

func newRelease(ctx context.Context, scratch string, machines []arch.Arch) (*release, error) {
	r := &release{scratch: scratch, shared: tree{"share/doc/ingot/LICENSE": "LICENSE"}}
	if err := r.readVersion(); err != nil {
		return nil, err
	}
	boot := filepath.Join(scratch, "hookos")
	for _, a := range machines {
		if _, err := output(ctx, hostIngot, "hookos", "build", "--arch", a.String(), "-o", boot); err != nil {
			return nil, err
		}
		r.shared[nodeprogram.Installed(a)] = "bin/" + nodeprogram.Built(a)
		for _, name := range hookos.Files(a) {
			r.shared["share/ingot/hookos/"+name] = filepath.Join(boot, name)
		}
	}
	licences, err := goLicences(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.add(r.shared, "share/doc/ingot/licences-go.txt", licences); err != nil {
		return nil, err
	}
	for shell, name := range map[string]string{
		"bash": "share/bash-completion/completions/ingot",
		"fish": "share/fish/vendor_completions.d/ingot.fish",
		"zsh":  zshCompletions,
	} {
		script, err := output(ctx, hostIngot, "completion", shell)
		if err != nil {
			return nil, err
		}
		if err := r.add(r.shared, name, script); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *release) readVersion() (err error) {
	info, err := buildinfo.ReadFile(hostIngot)
	if err != nil {
		return err
	}
	r.version = strings.Replace(info.Main.Version, "(devel)", "unknown", 1)
	// Without a commit any fixed date will do, but tar warns of 1970.
	r.date = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			r.commit = setting.Value
		case "vcs.time":
			r.date, err = time.Parse(time.RFC3339, setting.Value)
		}
	}
	return err
}

// add puts a file with that content into t.
func (r *release) add(t tree, name string, content []byte) error {
	t[name] = filepath.Join(r.scratch, strings.ReplaceAll(name, "/", "-"))
	return os.WriteFile(t[name], content, 0o644)
}

// installation returns the shared files, and the programs for host.
func (r *release) installation(host arch.Arch) tree {
	bin := "bin/"
	if host != arch.Host {
		bin += "linux_" + host.String() + "/"
	}
	files := maps.Clone(r.shared)
	files["bin/ingot"], files["bin/ingot-agent"] = bin+"ingot", bin+"ingot-agent"
	return files
}

func output(ctx context.Context, program string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = os.Stderr
	text, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cmd, err)
	}
	return text, nil
}

// publish leaves a whole file at path or none, and prints its name.
func publish(path string, write func(io.Writer) error) error {
	draft, err := os.Create(filepath.Join(filepath.Dir(path), "."+filepath.Base(path)))
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(write(draft), draft.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	fmt.Println(path)
	return os.Rename(draft.Name(), path)
}
