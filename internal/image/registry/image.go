package registry

import (
	"context"
	"fmt"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/ingot/ingot/internal/base/redact"
)

// resolveLimit ends the wait for a registry that stalls within a manifest.
const resolveLimit = 2 * time.Minute

// backoff is for a busy registry or a dropped connection: four tries in three seconds.
var backoff = remote.Backoff{Duration: 250 * time.Millisecond, Factor: 3, Jitter: 0.1, Steps: 4}

// Image resolves a reference for linux/arch, where arch is as in GOARCH. The
// image fetches its layers when they are read, for as long as ctx lasts.
func (c Config) Image(ctx context.Context, reference, arch string, access Access) (v1.Image, error) {
	found, err := c.imageFor(ctx, reference, arch, access)
	if err != nil {
		const scheme = "oci://" // redact.URL takes what has none for a path.
		return nil, fmt.Errorf("image %s: %w", redact.URL(scheme + reference)[len(scheme):], err)
	}
	return found, nil
}

func (c Config) imageFor(ctx context.Context, reference, arch string, access Access) (v1.Image, error) {
	r, err := c.route(reference, access)
	if err != nil {
		return nil, err
	}
	found, err := r.resolve(ctx, arch)
	if err != nil {
		return nil, err
	}
	// An image that is not in an index comes whatever its platform.
	file, err := found.ConfigFile()
	if err != nil {
		return nil, r.explain(err)
	}
	if file.Architecture != "" && file.Architecture != arch || file.OS != "" && file.OS != "linux" {
		return nil, fmt.Errorf("it is built for %s/%s, and the machine needs linux/%s: use a build for that", file.OS, file.Architecture, arch)
	}
	return found, nil
}

func (r *route) resolve(ctx context.Context, arch string) (v1.Image, error) {
	// A deadline would also end the reading of the layers.
	ctx, cancel := context.WithCancelCause(ctx)
	watchdog := time.AfterFunc(resolveLimit, func() { cancel(fmt.Errorf("no answer within %s", resolveLimit)) })
	defer watchdog.Stop()
	found, err := remote.Image(r.ref, remote.WithContext(ctx), remote.WithTransport(r), remote.WithAuth(r.authenticator()),
		remote.WithRetryBackoff(backoff), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
	if err != nil {
		return nil, r.explain(err)
	}
	return found, nil
}
