// Package nodeimage builds a node's disk image: Debian or Ubuntu with a Kubernetes
// layer, for x86-64 or arm64. It also builds the layer alone, for a stock cloud
// image. It needs no KVM, container engine or loop device.
package nodeimage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image/layer"
	"github.com/ingot/ingot/internal/image/registry"
)

const (
	// DefaultVersion is the Kubernetes release that is built unless another is named.
	DefaultVersion = "1.34"
	// ToolboxImage is a busybox that every node has without pulling it.
	ToolboxImage = "localhost/busybox:ingot"
	// MetricsServerRepository is the name, less its tag, under which nodes have that image.
	MetricsServerRepository = imageRepository + "/metrics-server/metrics-server"

	// oldestMinor is the oldest Kubernetes that Cluster API supports.
	oldestMinor = 31
	// emulatedTimeoutSeconds gives a control plane time to start on a busy host.
	emulatedTimeoutSeconds = 900
)

// Options says which image to build.
type Options struct {
	// Output is the file to write. Its suffix chooses the compression.
	Output string
	// KubernetesVersion is such as 1.34 or 1.34.3. Empty means DefaultVersion.
	KubernetesVersion string
	// OS is Debian or Ubuntu. Empty means Debian.
	OS string
	// Arch is that of the machines. Empty means amd64.
	Arch arch.Arch
	// Packages are installed besides those that a node needs.
	Packages []string
	// Preload names container images that the nodes are to have, and Registries says how to reach them.
	Preload    []string
	Registries registry.Config
	// Mirror is the URL of the system's archive, if not the usual one.
	Mirror string
	// LayerOnly makes the Kubernetes layer as an archive, and no disk.
	LayerOnly bool
	// ForEmulation trades security and drivers for speed on an emulated CPU.
	ForEmulation bool
	// ForLab says that only the lab's machines get the image. Like ForEmulation,
	// it takes Kubernetes from conda-forge where it can.
	ForLab bool
	// CondaForge takes Kubernetes from conda-forge, with an old etcd.
	CondaForge bool
	// CacheDir is Ingot's cache folder. Only Cached uses it.
	CacheDir string
	// Progress, if set, is told of each step as it starts.
	Progress func(step string)
	// Log, if set, gets the output of the build's tools at debug level.
	Log *zap.Logger
}

// Validate reports every fault in the options.
func (o Options) Validate() error {
	_, versionErr := parseVersion(o.KubernetesVersion)
	_, preloadErr := o.preloads()
	return errors.Join(versionErr, preloadErr, checkOutput(o.Output), o.checkProduct())
}

func (o Options) withDefaults() Options {
	if o.Progress == nil {
		o.Progress = func(string) {}
	}
	if o.Log == nil {
		o.Log = zap.NewNop()
	}
	return o
}

var versionPattern = regexp.MustCompile(`^v?1\.([1-9]\d?)(\.(0|[1-9]\d?))?$`)

// parseVersion returns the version without its v.
func parseVersion(text string) (string, error) {
	text = cmp.Or(text, DefaultVersion)
	match := versionPattern.FindStringSubmatch(text)
	if match == nil {
		return "", fmt.Errorf("%.40q is not a Kubernetes version: write one such as %s or %[2]s.3", text, DefaultVersion)
	}
	if minor, _ := strconv.Atoi(match[1]); minor < oldestMinor {
		return "", fmt.Errorf("the Kubernetes version %s is too old: choose 1.%d or later", text, oldestMinor)
	}
	return strings.TrimPrefix(text, "v"), nil
}

// Build writes an image to Output, which it leaves alone unless it succeeds.
func Build(ctx context.Context, options Options) error {
	from, err := options.source()
	if err := errors.Join(options.Validate(), err, options.checkHost(ctx)); err != nil {
		return err
	}
	err = build(ctx, options.withDefaults(), from)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("the image's build was interrupted: %w", ctx.Err())
	}
	return err
}

func build(ctx context.Context, options Options, from source) (err error) {
	version, err := parseVersion(options.KubernetesVersion)
	if err != nil {
		return err
	}
	out, err := newOutput(options.Output)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, out.close()) }()
	work, err := newWorkDir(options.Output)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(work)) }()

	options.Progress(fmt.Sprintf("Fetching Kubernetes %s from %s", version, from))
	kubernetes, err := from.fetch(ctx, version, filepath.Join(work, "kubernetes"), options.Log)
	if err != nil {
		return fmt.Errorf("fetching Kubernetes %s for %s from %s: %w", version, options.arch().Name(), from, err)
	}
	if err := fetchPreloads(ctx, options, filepath.Join(kubernetes.dir, "images")); err != nil {
		return err
	}
	if err := from.addComponents(ctx, options, filepath.Join(kubernetes.dir, "bin")); err != nil {
		return err
	}
	options.Progress("Installing " + options.release().Name + " for " + options.arch().Name())
	etcdTag, err := bootstrap(ctx, options, kubernetes, work, out.disk)
	if err != nil {
		return err
	}
	if err := options.finish(out.disk, options.describe(kubernetes, etcdTag)); err != nil {
		return err
	}
	options.Progress("Writing " + options.Output)
	return out.commit(ctx)
}

// finish adds the manifest to what the recipe wrote.
func (o Options) finish(file *os.File, manifest layer.Manifest) error {
	if !o.LayerOnly {
		return finishDisk(file, manifest)
	}
	head, err := layer.ArchiveHead(manifest)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(head, 0)
	return err
}

func (o Options) describe(kubernetes release, etcdTag string) layer.Manifest {
	manifest := layer.Manifest{
		FormatVersion:     layer.FormatVersion,
		KubernetesVersion: kubernetes.version,
		Architecture:      o.arch().Kernel(),
		EtcdImageTag:      etcdTag,
		CoreDNSImageTag:   kubernetes.coreDNSTag,
		// kubeadm leaves its certificates and manifests in the page cache.
		PostKubeadmCommands: []string{"sync"},
	}
	preloads, _ := o.preloads() // Validate reports the faults.
	for _, name := range preloads {
		manifest.NoteImage(name)
	}
	if kubernetes.assembleImages {
		manifest.PreKubeadmCommands = []string{"/usr/local/sbin/ingot-before-kubeadm"}
	}
	if !o.LayerOnly {
		manifest.OSFamily, manifest.HasKeepalived = cmp.Or(o.OS, Debian), true
	}
	if o.ForEmulation {
		manifest.ControlPlaneTimeoutSeconds = emulatedTimeoutSeconds
	}
	return manifest
}
