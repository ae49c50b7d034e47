// Packaging packs what `make build` left in bin. The Makefile runs it, from the
// root of the checkout, for `make dist` and `make image`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/ingot/ingot/internal/base/arch"
)

type options struct {
	// hosts are the architectures that ingot runs on, and machines those that it installs.
	hosts, machines []arch.Arch
	output, image   string
	push            bool
}

func main() {
	var o options
	flag.Func("archs", "the `ARCHITECTURES` to pack for", appendArchs(&o.hosts))
	flag.Func("machines", "the `ARCHITECTURES` to include HookOS for", appendArchs(&o.machines))
	flag.StringVar(&o.output, "o", "dist", "the `FOLDER` to write to")
	flag.StringVar(&o.image, "image", "", "write a container image of this `NAME`, in place of the packages")
	flag.BoolVar(&o.push, "push", false, "also push the image")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	if err := run(ctx, o); err != nil {
		fmt.Fprintln(os.Stderr, "packaging:", err)
		os.Exit(1)
	}
}

func appendArchs(list *[]arch.Arch) func(string) error {
	return func(names string) error {
		for name := range strings.FieldsSeq(names) {
			a, err := arch.Parse(name)
			if err != nil {
				return err
			}
			*list = append(*list, a)
		}
		return nil
	}
}

func run(ctx context.Context, o options) error {
	if len(o.hosts) == 0 || len(o.machines) == 0 {
		return errors.New("ARCHS, ARCH and MACHINES each take amd64, arm64 or 'amd64 arm64'")
	}
	scratch, err := os.MkdirTemp("", "ingot-packaging-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	r, err := newRelease(ctx, scratch, o.machines)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(o.output, 0o755); err != nil {
		return err
	}
	if o.image != "" {
		return r.writeImages(ctx, o)
	}
	for _, host := range o.hosts {
		if err := errors.Join(r.writeTarball(host, o.output), r.writeDeb(host, o.output), r.writeSBOM(host, o.output), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}
