package layer

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/ingot/ingot/internal/base/arch"
)

// Room holds a layer, which is under 1.5 GiB, and a new cluster's data.
const Room = 2 << 30

// ErrSecondKubeadm is about an image that needs no layer.
var ErrSecondKubeadm = errors.New("the image already has kubeadm, and a second Kubernetes would clash with it: " +
	"leave out --kubernetes-layer, or the kubernetes-layer action, and give its version with --image-kubernetes-version")

// HasKubeadm tells whether a root filesystem has one of KubeadmPaths.
func HasKubeadm(root fs.FS) bool {
	return slices.ContainsFunc(KubeadmPaths(), func(name string) bool {
		_, err := fs.Lstat(root, name)
		return err == nil
	})
}

// CheckArch fails if the architectures of a layer and a machine are both known, and differ.
func CheckArch(layer, machine arch.Arch) error {
	if layer.Name() == "" || machine.Name() == "" || layer == machine {
		return nil
	}
	return fmt.Errorf("the Kubernetes layer is for %s, and this machine is %s: list it with the arch %s, "+
		"and use a layer from `ingot image build --layer-only --arch %s`", layer.Name(), machine.Name(), machine.Kernel(), machine)
}

// CheckRoom fails if a root with that many free bytes is too small. isLast says that no partition follows it.
func CheckRoom(free int64, isLast bool) error {
	if free >= Room {
		return nil
	}
	fix := "use a larger disk"
	if !isLast {
		fix = "it cannot grow, since another partition follows it, so use an image with its root last on the disk"
	}
	return fmt.Errorf("the image's root has at most %s free on this disk, and Kubernetes needs %s: %s",
		humanize.IBytes(uint64(max(free, 0))), humanize.IBytes(Room), fix)
}
