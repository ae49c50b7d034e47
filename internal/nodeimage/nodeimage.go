// Package nodeimage builds a node's disk image: Debian with a Kubernetes layer,
// bootable under BIOS and UEFI. It needs no KVM, container engine or loop device.
package nodeimage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/debian"
	"github.com/ingot/ingot/internal/layer"
)

const (
	// DefaultVersion is the Kubernetes release that is built unless another is named.
	DefaultVersion = "1.34"
	// ToolboxImage is a busybox that every node has without pulling it.
	ToolboxImage = "localhost/busybox:ingot"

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
	// ForEmulation trades security and drivers for speed on an emulated CPU.
	ForEmulation bool
	// CacheDir is Ingot's cache folder. Only Cached uses it.
	CacheDir string
	// Progress, if set, is told of each step as it starts.
	Progress func(step string)
	// Log, if set, gets the output of the build's tools at debug level.
	Log *zap.Logger
}

// Validate reports every fault in the version and in the output's name.
func (o Options) Validate() error {
	_, versionErr := parseVersion(o.KubernetesVersion)
	return errors.Join(versionErr, checkOutput(o.Output))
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
	if err := errors.Join(options.Validate(), checkHost()); err != nil {
		return err
	}
	err := build(ctx, options.withDefaults(), chooseSource())
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("the image's build was interrupted: %w", ctx.Err())
	}
	return err
}

func checkHost() error {
	if runtime.GOARCH != "amd64" {
		return fmt.Errorf("node images are for x86-64, and this machine is %s: build the image on an x86-64 machine", runtime.GOARCH)
	}
	programs := debian.BootstrapPrograms()
	if os.Geteuid() != 0 {
		programs = append(programs, debian.Program{Name: "newuidmap", Package: "uidmap"})
	}
	return debian.Require(programs...)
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
	work, err := os.MkdirTemp("", "ingot-image-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(work)) }()

	options.Progress(fmt.Sprintf("Fetching Kubernetes %s from %s", version, from))
	kubernetes, err := from.fetch(ctx, version, filepath.Join(work, "kubernetes"), options.Log)
	if err != nil {
		return fmt.Errorf("fetching Kubernetes %s from %s: %w", version, from, err)
	}
	options.Progress("Installing Debian " + debian.Suite)
	etcdTag, err := bootstrap(ctx, options, kubernetes, work, out.disk)
	if err != nil {
		return err
	}
	if err := finishDisk(out.disk, describe(kubernetes, etcdTag, options.ForEmulation)); err != nil {
		return err
	}
	options.Progress("Writing " + options.Output)
	return out.commit(ctx)
}

func describe(kubernetes release, etcdTag string, forEmulation bool) layer.Manifest {
	manifest := layer.Manifest{
		FormatVersion:     layer.FormatVersion,
		OSFamily:          "debian",
		KubernetesVersion: kubernetes.version,
		Architecture:      "x86_64",
		EtcdImageTag:      etcdTag,
		CoreDNSImageTag:   kubernetes.coreDNSTag,
		// kubeadm leaves its certificates and manifests in the page cache.
		PostKubeadmCommands: []string{"sync"},
	}
	if kubernetes.assembleImages {
		manifest.PreKubeadmCommands = []string{"/usr/local/sbin/ingot-before-kubeadm"}
		manifest.PostKubeadmCommands = append(manifest.PostKubeadmCommands, "/usr/local/sbin/ingot-after-kubeadm")
	}
	if forEmulation {
		manifest.ControlPlaneTimeoutSeconds = emulatedTimeoutSeconds
	}
	return manifest
}
