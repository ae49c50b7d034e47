package nodeimage

import (
	"archive/tar"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/uuid"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image/layer"
)

//go:embed recipe
var recipe embed.FS

// bootstrap installs the system and runs the recipe in it, which writes all of disk
// but what finish adds. It returns etcd's tag, if the recipe made that image.
func bootstrap(ctx context.Context, options Options, kubernetes release, work string, disk *os.File) (etcdTag string, err error) {
	// An ordinary user's recipe runs under other ids, which reach only what
	// everyone can. The disk, in a private folder, is handed over open instead:
	// as standard input, because mmdebstrap fails with few one-digit descriptors free.
	if err := errors.Join(
		archive(filepath.Join(work, "layer.tar"), os.DirFS(kubernetes.dir)),
		archive(filepath.Join(work, "recipe.tar"), recipe),
		os.Chmod(work, 0o755),
		disk.Chmod(0o666),
	); err != nil {
		return "", err
	}

	cmd := options.release().Mmdebstrap(ctx, os.DevNull,
		// Its process and mount namespaces leave nothing behind, for root either.
		"--mode=unshare",
		"--variant=apt",
		"--include="+strings.Join(options.packages(kubernetes.assembleImages), ","),
		"--dpkgopt=force-unsafe-io",
		"--dpkgopt=path-exclude=/usr/share/man/*",
		"--dpkgopt=path-exclude=/usr/share/locale/*/*",
		// The recipe copies the root before mmdebstrap would tidy it.
		"--skip=chroot/start-stop-daemon,cleanup",
		`--customize-hook=cd "$1/tmp" && mkdir -p build/layer && tar -xof "$WORK/layer.tar" -C build/layer && tar -xof "$WORK/recipe.tar" -C build`,
		`--customize-hook=cd "$1/tmp/build" && for name in $UNPACKED; do APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get download "$name" || exit; done`,
		`--customize-hook=chroot "$1" sh /tmp/build/recipe/shared/build.sh`,
		"--customize-hook=download /tmp/etcd-tag etcd-tag",
	)
	cmd.Dir = work
	cmd.Stdin = disk
	if os.Geteuid() == 0 {
		// Without a user namespace, mmdebstrap's mounts would propagate to the host.
		cmd.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS
	}
	cmd.Env = append(os.Environ(),
		"TMPDIR="+work,
		"WORK="+work,
		"INITRD=No", // The recipe makes the initramfs, once.
		"NODE_ARCH="+options.arch().String(),
		"UNPACKED="+strings.Join(options.unpackedPackages(), " "),
		"PRODUCT="+options.product(),
		fmt.Sprint("MEMBERS_OFFSET=", layer.ArchiveHeadSize),
		"ROOT_UUID="+uuid.NewString(),
		fmt.Sprint("BIOS_OFFSET=", biosOffset),
		fmt.Sprint("ESP_OFFSET=", espOffset),
		fmt.Sprint("ROOT_OFFSET=", rootOffset),
		fmt.Sprint("FOR_EMULATION=", options.ForEmulation),
		fmt.Sprint("ASSEMBLE_IMAGES=", kubernetes.assembleImages),
		"KUBERNETES_VERSION="+kubernetes.version,
		"IMAGE_REPOSITORY="+imageRepository,
		"COREDNS_TAG="+kubernetes.coreDNSTag,
		"PAUSE_IMAGE="+kubernetes.pauseImage,
		"METRICS_SERVER_IMAGE="+metricsServerImage,
		"TOOLBOX_IMAGE="+ToolboxImage,
	)
	if options.arch() == arch.ARM64 {
		// QEMU's default core signs pointers, which is slow to emulate.
		cmd.Env = append(cmd.Env, "QEMU_CPU=cortex-a72")
	}
	if err := run(cmd, options.Log, options.Progress); err != nil {
		return "", err
	}
	tag, err := os.ReadFile(filepath.Join(work, "etcd-tag"))
	return string(tag), err
}

// archive writes files to a tar file that everyone can read.
func archive(path string, files fs.FS) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	writer := tar.NewWriter(file)
	return errors.Join(writer.AddFS(files), writer.Close(), file.Chmod(0o644), file.Close())
}
