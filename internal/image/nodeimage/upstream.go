package nodeimage

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/base/arch"
)

// Bounds of a download that should be a version or a checksum. One comes first
// in every build, so a firewall that drops packets shows at once.
const (
	maxText      = 1024
	textPatience = 15 * time.Second
)

// upstream is the Kubernetes project's download site, and the registry that
// the kubeadm from there names.
type upstream struct {
	downloads string
	arch      arch.Arch
}

func (u upstream) String() string { return u.downloads }

func (u upstream) fetch(ctx context.Context, version, dir string, log *zap.Logger) (release, error) {
	complete, err := u.resolve(ctx, version)
	if err != nil {
		return release{}, err
	}
	bin, archives := filepath.Join(dir, "bin"), filepath.Join(dir, "images")
	if err := errors.Join(os.MkdirAll(bin, 0o700), os.MkdirAll(archives, 0o700)); err != nil {
		return release{}, err
	}
	for _, program := range nodePrograms() {
		url := fmt.Sprintf("%s/v%s/bin/linux/%s/%s", u.downloads, complete, u.arch, program)
		log.Debug("downloading", zap.String("url", url))
		if err := downloadProgram(ctx, url, filepath.Join(bin, program)); err != nil {
			return release{}, err
		}
	}
	fetched, images, err := askKubeadm(ctx, dir)
	if err != nil {
		return release{}, err
	}
	for i, image := range images {
		log.Debug("pulling", zap.String("image", image))
		if err := u.pull(ctx, image, filepath.Join(archives, fmt.Sprintf("%d.tar", i))); err != nil {
			return release{}, outOfReach(fmt.Errorf("pulling %s: %w", image, err))
		}
	}
	return fetched, nil
}

// resolve completes a minor version with its newest patch.
func (u upstream) resolve(ctx context.Context, version string) (string, error) {
	if strings.Count(version, ".") == 2 {
		return version, nil
	}
	url := u.downloads + "/stable-" + version + ".txt"
	text, err := getText(ctx, url)
	if err != nil {
		return "", err
	}
	complete, err := parseVersion(text)
	if err != nil || !strings.HasPrefix(complete, version+".") {
		return "", fmt.Errorf("%s holds %.40q, which is no release of %s", url, text, version)
	}
	return complete, nil
}

func get(ctx context.Context, url string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, outOfReach(err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return nil, fmt.Errorf("%s answers %s: check that this version has been released", url, response.Status)
	}
	return nil, outOfReach(fmt.Errorf("%s answers %s", url, response.Status))
}

// outOfReach adds the ways around a download site or a registry that does not serve this host.
func outOfReach(err error) error {
	return fmt.Errorf("%w\nThis host does not reach Kubernetes' downloads or its registry: "+
		"set https_proxy if it needs a proxy, or build on a host that does. "+
		"For %s, `ingot image build --conda-forge` needs neither, but takes micromamba and has an older etcd and CoreDNS",
		err, arch.Host.Name())
}

func getText(ctx context.Context, url string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, textPatience)
	defer cancel()
	body, err := get(ctx, url)
	if err != nil {
		return "", err
	}
	defer body.Close()
	text, err := io.ReadAll(io.LimitReader(body, maxText))
	return strings.TrimSpace(string(text)), err
}

func downloadProgram(ctx context.Context, url, path string) error {
	published, err := getText(ctx, url+".sha256")
	if err != nil {
		return err
	}
	body, err := get(ctx, url)
	if err != nil {
		return err
	}
	defer body.Close()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(file, hash), body)
	if err := errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("downloading %s: %w", url, err)
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != published {
		return fmt.Errorf("%s has the SHA-256 %s, not the published %.64q: try again, and check any proxy on the way", url, got, published)
	}
	return nil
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
