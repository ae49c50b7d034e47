package nodeimage

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/base/arch"
)

// imageRepository is where kubeadm looks for its images.
const imageRepository = "registry.k8s.io"

// source is a place to get Kubernetes from. Its name is shown to the user.
type source interface {
	fmt.Stringer
	// fetch creates dir and keeps all that it gets within it.
	fetch(ctx context.Context, version, dir string, log *zap.Logger) (release, error)
	// fetchPrograms puts Kubernetes' programs of those names into dir's folder bin.
	fetchPrograms(ctx context.Context, version, dir string, names []string, log *zap.Logger) error
	// addComponents puts the programs that are no part of Kubernetes into the folder bin.
	addComponents(ctx context.Context, options Options, bin string) error
}

// release is one Kubernetes version, fetched.
type release struct {
	version string
	// dir holds programs in bin, and archives of container images in images.
	dir        string
	pauseImage string
	// assembleImages says that the control plane came as programs, not as images.
	assembleImages bool
	// coreDNSTag is empty if CoreDNS is the one that kubeadm expects.
	coreDNSTag string
}

func nodePrograms() []string { return []string{"kubeadm", "kubelet", "kubectl"} }

func controlPlanePrograms() []string {
	return []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"}
}

// FetchPrograms puts all of Kubernetes' programs for this host into dir's folder bin. They come from where the lab's image gets its own.
func FetchPrograms(ctx context.Context, version, dir string) error {
	from, err := Options{ForLab: true}.source()
	if err != nil {
		return err
	}
	return from.fetchPrograms(ctx, version, dir, append(nodePrograms(), controlPlanePrograms()...), zap.NewNop())
}

// source returns where Kubernetes comes from. conda-forge's release comes with an old etcd, so an image
// for real servers has it only on request. conda-forge serves only the host's architecture: its
// programs need the system's loader, and the host must run its kubeadm.
func (o Options) source() (source, error) {
	micromamba, missing := exec.LookPath("micromamba")
	forVirtualMachines := o.ForLab || o.ForEmulation
	switch {
	case o.CondaForge && o.arch() != arch.Host:
		return nil, fmt.Errorf("--conda-forge builds only for this host's %s: leave it out, or build on an %s host",
			arch.Host.Name(), o.arch().Name())
	case o.CondaForge && missing != nil:
		return nil, errors.New("--conda-forge needs micromamba on the PATH: install it, or leave the flag out")
	case o.CondaForge, forVirtualMachines && missing == nil && o.arch() == arch.Host:
		return condaForge{micromamba: micromamba, releases: releaseSite}, nil
	}
	return upstream{downloads: "https://dl.k8s.io/release", releases: releaseSite, metricsServer: metricsServerImage, arch: o.arch()}, nil
}

// askKubeadm returns the release in dir, and the images that its kubeadm wants.
func askKubeadm(ctx context.Context, dir string) (release, []string, error) {
	ask := func(args ...string) (string, error) {
		answer, err := exec.CommandContext(ctx, filepath.Join(dir, "bin", "kubeadm"), args...).Output()
		if exit := (*exec.ExitError)(nil); errors.As(err, &exit) {
			err = fmt.Errorf("kubeadm %s: %w: %s", args[0], err, exit.Stderr)
		}
		return strings.TrimSpace(string(answer)), err
	}
	version, err := ask("version", "--output=short")
	if err != nil {
		return release{}, nil, err
	}
	list, err := ask("config", "images", "list", "--kubernetes-version="+version)
	if err != nil {
		return release{}, nil, err
	}
	images := strings.Fields(list)
	pause := slices.IndexFunc(images, func(image string) bool { return strings.Contains(image, "/pause:") })
	if pause < 0 {
		return release{}, nil, fmt.Errorf("kubeadm %s names no pause image among %q", version, images)
	}
	return release{version: version, dir: dir, pauseImage: images[pause]}, images, nil
}
