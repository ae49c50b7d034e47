package nodeimage

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"go.uber.org/zap"
)

// condaForge has Kubernetes' programs but no container images.
type condaForge struct {
	micromamba string
	// releases is the site that has the components.
	releases string
}

func (condaForge) String() string { return "conda-forge" }

func (c condaForge) fetch(ctx context.Context, version, dir string, log *zap.Logger) (release, error) {
	if err := c.fetchPrograms(ctx, version, dir, append(nodePrograms(), controlPlanePrograms()...), log); err != nil {
		return release{}, err
	}
	fetched, _, err := askKubeadm(ctx, dir)
	if err != nil {
		return release{}, err
	}
	fetched.coreDNSTag, fetched.assembleImages = "v"+coreDNSVersion, true
	return fetched, nil
}

func (c condaForge) fetchPrograms(ctx context.Context, version, dir string, names []string, log *zap.Logger) error {
	if err := os.MkdirAll(filepath.Join(dir, "bin"), 0o700); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(dir, "conda-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	prefix := filepath.Join(scratch, "environment")
	cmd := exec.CommandContext(ctx, c.micromamba, "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", "--no-deps",
		"kubernetes-server="+version, "kubernetes-node="+version, "kubernetes-client="+version)
	cmd.Env = append(os.Environ(), "MAMBA_REGISTER_ENVS=false", "TMPDIR="+scratch)
	if err := run(cmd, log, func(string) {}); err != nil {
		return fmt.Errorf("%w\n`micromamba search -c conda-forge kubernetes-server` lists the versions", err)
	}
	for _, program := range names {
		if err := os.Rename(filepath.Join(prefix, "bin", program), filepath.Join(dir, "bin", program)); err != nil {
			return err
		}
	}
	return nil
}

// addComponents compiles them if it can, since a host that takes Kubernetes from
// conda-forge may not reach their makers' releases either.
func (c condaForge) addComponents(ctx context.Context, options Options, bin string) error {
	components := append(nodeComponents(options.arch()), coreDNS(options.arch()))
	if _, err := exec.LookPath("go"); err == nil {
		return compileComponents(ctx, options, append(components, metricsServer()), bin)
	}
	options.Progress("Leaving out " + metricsServer().String() + ", and so `kubectl top`, since there is no Go on the PATH to compile it")
	if err := downloadComponents(ctx, options, c.releases, components, bin); err != nil {
		return fmt.Errorf("%w\nWith Go on the PATH, Ingot compiles it instead", err)
	}
	return nil
}
