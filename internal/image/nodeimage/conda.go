package nodeimage

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"go.uber.org/zap"
)

// condaForge has Kubernetes' programs but no container images.
type condaForge struct{ micromamba string }

func (condaForge) String() string { return "conda-forge" }

func (c condaForge) fetch(ctx context.Context, version, dir string, log *zap.Logger) (release, error) {
	prefix, kept := filepath.Join(dir, "environment"), filepath.Join(dir, "release")
	if err := os.MkdirAll(filepath.Join(kept, "bin"), 0o700); err != nil {
		return release{}, err
	}
	cmd := exec.CommandContext(ctx, c.micromamba, "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", "--no-deps",
		"kubernetes-server="+version, "kubernetes-node="+version, "kubernetes-client="+version, "coredns")
	cmd.Env = append(os.Environ(), "MAMBA_REGISTER_ENVS=false", "TMPDIR="+dir)
	if err := run(cmd, log, func(string) {}); err != nil {
		return release{}, fmt.Errorf("%w\n`micromamba search -c conda-forge kubernetes-server` lists the versions", err)
	}
	controlPlane := []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "coredns"}
	for _, program := range append(nodePrograms(), controlPlane...) {
		if err := os.Rename(filepath.Join(prefix, "bin", program), filepath.Join(kept, "bin", program)); err != nil {
			return release{}, err
		}
	}
	fetched, _, err := askKubeadm(ctx, kept)
	if err != nil {
		return release{}, err
	}
	banner, err := exec.CommandContext(ctx, filepath.Join(kept, "bin", "coredns"), "-version").Output()
	if err != nil {
		return release{}, fmt.Errorf("coredns -version: %w", err)
	}
	firstLine, _, _ := strings.Cut(string(banner), "\n")
	fetched.coreDNSTag = "v" + strings.TrimPrefix(firstLine, "CoreDNS-")
	fetched.assembleImages = true
	return fetched, nil
}
