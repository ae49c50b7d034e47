package nodeimage

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// builderRevision rises with each change to this package's Go code that alters
// the image. Changes to the recipe, the packages, the components' module and the manifest are noticed.
const builderRevision = 1

// Cached returns the path of a zstd image or a layer in the cache, and builds it
// first if it is not there. Of several processes that ask at once, one builds.
func Cached(ctx context.Context, options Options) (string, error) {
	options = options.withDefaults()
	from, err := options.source()
	if err != nil {
		return "", err
	}
	name, err := cacheName(options, from)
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
	lock := flock.New(filepath.Join(dir, options.product()+".lock"))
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
	// As JSON, an optional field that the manifest gains changes nothing.
	manifest, err := json.Marshal(options.describe(release{assembleImages: true}, ""))
	if err != nil {
		return "", err
	}
	fmt.Fprintln(hash, builderRevision, options.release().Suite, options.Mirror, from, options.packages(true), string(manifest))
	for _, part := range []string{"shared", options.product()} {
		files, err := fs.Sub(recipe, "recipe/"+part)
		if err != nil {
			return "", err
		}
		if err := tar.NewWriter(hash).AddFS(files); err != nil {
			return "", err
		}
	}
	if err := tar.NewWriter(hash).AddFS(componentModule); err != nil {
		return "", err
	}
	purpose := "metal"
	if options.ForEmulation {
		purpose = "emulation"
	}
	if options.LayerOnly {
		return fmt.Sprintf("layer-%s-%s-%x%s", version, purpose, hash.Sum(nil)[:6], LayerSuffix), nil
	}
	return fmt.Sprintf("node-%s-%s-%x.raw.zst", version, purpose, hash.Sum(nil)[:6]), nil
}
