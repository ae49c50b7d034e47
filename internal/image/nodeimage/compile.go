package nodeimage

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// componentModule is a Go module that pins the components and all that they import.
// Its files end in .txt, since one module cannot embed another.
//
//go:embed module
var componentModule embed.FS

// leftOut are the build tags that drop the parts of containerd that a node's settings do not use.
const leftOut = "no_devmapper,no_rdt,no_tracing,no_zfs"

// compileComponents builds the components' programs into bin, with the host's Go.
// Go's own cache makes a second build short.
func compileComponents(ctx context.Context, options Options, components []component, bin string) (err error) {
	bin, err = filepath.Abs(bin)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(bin, "module")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := writeModule(dir); err != nil {
		return err
	}
	linkerFlags := "-s -w -X github.com/containerd/containerd/v2/version.Version=v" + containerdVersion +
		" -X sigs.k8s.io/cri-tools/pkg/version.Version=v" + crictlVersion
	for _, c := range components {
		options.Progress("Compiling " + c.String())
		// With -trimpath and no cgo, as in Ingot's own build, the libraries that both use are compiled once.
		args := []string{"build", "-trimpath", "-buildvcs=false", "-mod=readonly", "-tags", leftOut, "-ldflags", linkerFlags, "-o", bin}
		cmd := exec.CommandContext(ctx, "go", append(args, c.programs...)...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOOS=linux", "GOARCH="+options.arch().String(), "GOTMPDIR="+dir)
		if err := run(cmd, options.Log, options.Progress); err != nil {
			return fmt.Errorf("compiling %s: %w\nWithout Go on the PATH, Ingot downloads its makers' release instead", c, err)
		}
	}
	return nil
}

func writeModule(dir string) error {
	return fs.WalkDir(componentModule, "module", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		path := filepath.Join(dir, strings.TrimPrefix(name, "module"))
		if entry.IsDir() {
			return os.MkdirAll(path, 0o700)
		}
		content, err := componentModule.ReadFile(name)
		if err != nil {
			return err
		}
		return os.WriteFile(strings.TrimSuffix(path, ".txt"), content, 0o600)
	})
}
