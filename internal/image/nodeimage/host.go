package nodeimage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image/debian"
)

func (o Options) checkHost(ctx context.Context) error {
	programs := o.release().Needs
	if os.Geteuid() != 0 {
		programs = append(programs, debian.Program{Name: "newuidmap", Package: "uidmap"})
	}
	return errors.Join(debian.Require(programs...), checkRuns(ctx, o.arch()))
}

// checkRuns makes sure that the host can run the packages' scripts and the recipe.
// It asks the program that mmdebstrap would ask.
func checkRuns(ctx context.Context, a arch.Arch) error {
	if a == arch.Host || exec.CommandContext(ctx, "arch-test", a.String()).Run() == nil {
		return nil
	}
	return fmt.Errorf("a build for %s runs programs of that architecture, and `arch-test %s` does not find that this machine can; "+
		"build on an %[1]s machine, or emulate one with: sudo apt-get install arch-test binfmt-support qemu-user-static "+
		"(and then, where no systemd runs: sudo update-binfmts --enable)", a.Name(), a)
}
