package nodeimage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/base/arch"
)

// upstream is the Kubernetes project's download site, and the registry that
// the kubeadm from there names.
type upstream struct {
	downloads string
	// releases is the site that has the components.
	releases string
	// metricsServer is that image's name.
	metricsServer string
	arch          arch.Arch
}

func (u upstream) String() string { return u.downloads }

func (u upstream) fetch(ctx context.Context, version, dir string, log *zap.Logger) (release, error) {
	archives := filepath.Join(dir, "images")
	if err := errors.Join(u.fetchPrograms(ctx, version, dir, nodePrograms(), log), os.MkdirAll(archives, 0o700)); err != nil {
		return release{}, err
	}
	fetched, images, err := askKubeadm(ctx, dir)
	if err != nil {
		return release{}, err
	}
	for i, image := range append(images, u.metricsServer) {
		log.Debug("pulling", zap.String("image", image))
		if err := u.pull(ctx, image, filepath.Join(archives, fmt.Sprintf("%d.tar", i))); err != nil {
			return release{}, outOfReach(unreachableError{fmt.Errorf("pulling %s: %w", image, err)})
		}
	}
	return fetched, nil
}

func (u upstream) fetchPrograms(ctx context.Context, version, dir string, names []string, log *zap.Logger) error {
	complete, err := u.resolve(ctx, version)
	if err != nil {
		return err
	}
	bin := filepath.Join(dir, "bin")
	if err := os.MkdirAll(bin, 0o700); err != nil {
		return err
	}
	for _, program := range names {
		url := fmt.Sprintf("%s/v%s/bin/linux/%s/%s", u.downloads, complete, u.arch, program)
		log.Debug("downloading", zap.String("url", url))
		if err := download(ctx, url, url+".sha256", filepath.Join(bin, program)); err != nil {
			return outOfReach(err)
		}
	}
	return nil
}

// resolve completes a minor version with its newest patch.
func (u upstream) resolve(ctx context.Context, version string) (string, error) {
	if strings.Count(version, ".") == 2 {
		return version, nil
	}
	url := u.downloads + "/stable-" + version + ".txt"
	text, err := getText(ctx, url)
	if err != nil {
		return "", outOfReach(err)
	}
	complete, err := parseVersion(text)
	if err != nil || !strings.HasPrefix(complete, version+".") {
		return "", fmt.Errorf("%s holds %.40q, which is no release of %s", url, text, version)
	}
	return complete, nil
}

func (u upstream) addComponents(ctx context.Context, options Options, bin string) error {
	return downloadComponents(ctx, options, u.releases, nodeComponents(u.arch), bin)
}

// outOfReach adds the ways around a download site or a registry that does not serve this host.
func outOfReach(err error) error {
	if !errors.As(err, new(unreachableError)) {
		return err
	}
	return fmt.Errorf("%w\nThis host does not reach Kubernetes' downloads or its registry: "+
		"set https_proxy if it needs a proxy, or build on a host that does. "+
		"For %s, `ingot image build --conda-forge` needs neither, but takes micromamba and has an older etcd",
		err, arch.Host.Name())
}

// pull saves an image as `docker save` would. The library checks the digests.
func (u upstream) pull(ctx context.Context, image, path string) error {
	tag, err := name.NewTag(image)
	if err != nil {
		return err
	}
	pulled, err := remote.Image(tag, remote.WithContext(ctx), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: u.arch.String()}))
	if err != nil {
		return err
	}
	return tarball.WriteToFile(path, tag, pulled)
}
