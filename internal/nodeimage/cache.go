package nodeimage

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/ingot/ingot/internal/debian"
)

// builderRevision rises with each change to this package's Go code that alters
// the image. Changes to the recipe, the packages and the manifest are noticed.
const builderRevision = 1

// Cached returns the path of a zstd image in the cache, and builds it first if
// it is not there. Of several processes that ask at once, one builds.
func Cached(ctx context.Context, options Options) (string, error) {
	options = options.withDefaults()
	name, err := cacheName(options, chooseSource())
	if err != nil {
		return "", err
	}
	dir := filepath.Join(options.CacheDir, "nodeimage")
	options.Output = filepath.Join(dir, name)
	if _, err := os.Stat(options.Output); err == nil {
		return options.Output, nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	defer lock.Close()
	if locked, _ := lock.TryLock(); !locked {
		options.Progress("Waiting for another ingot to finish its image")
		if _, err := lock.TryLockContext(ctx, time.Second/4); err != nil {
			return "", fmt.Errorf("locking %s: %w", lock.Path(), err)
		}
	}
	if _, err := os.Stat(options.Output); err != nil {
		if err := Build(ctx, options); err != nil {
			return "", err
		}
	}
	return options.Output, nil
}

func cacheName(options Options, from source) (string, error) {
	version, err := parseVersion(options.KubernetesVersion)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	fmt.Fprintln(hash, builderRevision, debian.Suite, from, packages(options.ForEmulation, true),
		describe(release{assembleImages: true}, "", options.ForEmulation))
	if err := tar.NewWriter(hash).AddFS(recipe); err != nil {
		return "", err
	}
	purpose := "metal"
	if options.ForEmulation {
		purpose = "emulation"
	}
	return fmt.Sprintf("node-%s-%s-%x.raw.zst", version, purpose, hash.Sum(nil)[:6]), nil
}
