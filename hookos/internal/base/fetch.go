package base

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image/debian"
)

// failureLines is how much of mmdebstrap's output an error quotes.
const failureLines = 12

// packages has base-files for the texts of the licences that the others only name.
func packages(a arch.Arch) []string {
	return slices.Concat([]string{"linux-image-" + a.String(), "base-files"}, loaderPackages(a), debian.FirmwarePackages())
}

func loaderPackages(a arch.Arch) []string {
	names := append(debian.SignedLoaderPackages(a), "ipxe")
	if a == arch.AMD64 {
		names = append(names, "isolinux", "syslinux-common")
	}
	return names
}

// Fetch downloads Debian's packages and unpacks them into the new folder tree.
// It runs nothing from them, and needs no privilege.
func Fetch(ctx context.Context, a arch.Arch, tree string, log *zap.Logger) error {
	if err := debian.Require(debian.BootstrapPrograms()...); err != nil {
		return err
	}
	options := []string{
		"--variant=extract", "--format=directory", "--include=" + strings.Join(packages(a), ","),
		// Nothing is installed, so only the names of the packages' files tell their versions.
		"--skip=cleanup/apt/cache",
	}
	if os.Geteuid() != 0 {
		// The default, a user namespace, may be forbidden, and leaves files that the user cannot remove.
		options = append(options, "--mode=chrootless")
	}
	release := debian.Stable()
	release.Arch = a
	cmd := release.Mmdebstrap(ctx, tree, options...)
	// The root of a user namespace may have no other user to give a file to.
	cmd.Env = append(os.Environ(), "TAR_OPTIONS=--no-same-owner")
	output, err := cmd.CombinedOutput()
	log.Debug("mmdebstrap has ended", zap.ByteString("output", output))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		lines := strings.Split(strings.TrimSpace(string(output)), "\n")
		return fmt.Errorf("could not fetch Debian's kernel; check that this machine reaches Debian's archive "+
			"(set http_proxy if it needs a proxy) and has 1 GB free in the cache folder: mmdebstrap: %w\n%s",
			err, strings.Join(lines[max(0, len(lines)-failureLines):], "\n"))
	}
	return nil
}
