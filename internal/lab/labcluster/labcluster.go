// Package labcluster plays the user of a lab: it writes the two input files and runs
// `ingot create cluster`, which powers the machines on through their BMCs.
package labcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/image/nodeimage"
	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/netboot/bootfiles"
	"github.com/ingot/ingot/internal/netboot/boots"
	"github.com/ingot/ingot/internal/store/state"
)

// A worker gets less than the control plane, since emulated CPUs share the host's few.
const (
	workerCPUs      = 1
	workerMemoryMiB = 1536
)

// controlPlaneCPUs is what kubeadm asks for.
const controlPlaneCPUs = 2

// CPUsOf returns how many each of a control plane's machines gets. An emulated CPU costs
// the host time even while it only ticks, so machines for whose CPUs it has no cores get one.
func CPUsOf(controlPlanes int, a arch.Arch) int {
	if lab.Emulates(a) && controlPlanes > 1 && controlPlanes*controlPlaneCPUs > runtime.NumCPU() {
		return 1
	}
	return controlPlaneCPUs
}

// Options says which lab to bring up, and with what.
type Options struct {
	Dir      string
	Arch     arch.Arch
	Firmware lab.Firmware
	// SecureBoot is that of the firmware, and ISOBoot has the machines start from their BMCs' virtual CDs.
	SecureBoot, ISOBoot bool
	// Image is the path of the user's own node image, or empty.
	Image string
	// KubernetesVersion is a minor version, or empty for the default.
	KubernetesVersion string
	// Nodes counts the ControlPlanes and the workers.
	Nodes, ControlPlanes int
	// Ingot and Agent are the paths of the two programs.
	Ingot, Agent string
	CacheDir     string
	Progress     io.Writer
}

// Machines returns those of a lab with this many nodes. As on most servers, the
// network is not in their boot order, and they have a BMC.
func Machines(nodes int, firmware lab.Firmware) []lab.Machine {
	machines := make([]lab.Machine, nodes)
	for i := range machines {
		machines[i] = lab.Machine{Name: fmt.Sprintf("node-%d", i+1), Firmware: firmware, DiskOnly: true, BMC: &lab.BMC{}}
	}
	return machines
}

// machines makes workers of those from an index on.
func (o Options) machines(firstWorker int, onLabsImage bool) []lab.Machine {
	machines, cpus := Machines(o.Nodes, o.Firmware), controlPlaneCPUs
	// Only on an image for emulation does kubeadm accept fewer, and the user's own may not be one.
	if onLabsImage {
		cpus = CPUsOf(o.ControlPlanes, o.Arch)
	}
	for i := range machines {
		machines[i].Arch, machines[i].SecureBoot, machines[i].CPUs = o.Arch, o.SecureBoot, cpus
		if i >= firstWorker {
			machines[i].CPUs, machines[i].MemoryMiB = workerCPUs, workerMemoryMiB
		}
	}
	return machines
}

// Up makes the lab, or takes up the one in the folder. It returns once the
// cluster is Ready, with the path of a kubeconfig that works from the host.
func Up(ctx context.Context, options Options) (kubeconfig string, err error) {
	spec, err := lab.Describe(options.Dir)
	isNew := errors.Is(err, lab.ErrNoLab)
	if isNew {
		spec, err = lab.Spec{
			Machines: options.machines(options.ControlPlanes, options.Image == ""),
			Owned:    []string{HardwareFile, ClusterFile, Name, kubeconfigFile, sshKeyFile},
		}, nil
	}
	if err != nil {
		return "", err
	}
	if options.Image != "" {
		if options.Image, err = findImage(options.Image); err != nil {
			return "", err
		}
	}
	if err := errors.Join(options.match(spec), lab.Require(spec)); err != nil {
		return "", err
	}
	software, err := fillCache(ctx, options)
	if err != nil {
		return "", err
	}
	var l *lab.Lab
	if isNew {
		l, err = lab.Start(ctx, options.Dir, options.Ingot, spec)
	} else {
		l, err = lab.Resume(ctx, options.Dir, options.Ingot)
	}
	if err != nil {
		return "", err
	}
	defer l.Close()
	if err := WriteClusterInputs(l.Dir(), l.Spec().Machines, options.shapeOf(spec).controlPlanes, software); err != nil {
		return "", err
	}
	err = run(ctx, l, options, "create", !isNew)
	if more := options.lacking(spec); err == nil && more != (shape{}) {
		if err = grow(ctx, l, options, more, software); err == nil {
			err = run(ctx, l, options, "upgrade", false)
		}
	}
	if err != nil {
		return "", fmt.Errorf("%w\nThe lab is still up, and the machines' consoles are in %s. `ingot lab up` resumes, and `ingot lab down` deletes it", err, l.ConsoleLog("*"))
	}
	if _, err := WriteKubeconfig(ctx, l); err != nil {
		return "", err
	}
	return filepath.Join(options.Dir, kubeconfigFile), nil
}

func findImage(name string) (path string, err error) {
	if info, err := os.Stat(name); err != nil || info.IsDir() {
		return "", fmt.Errorf("--image %q is not a file: the lab has no route out, so give the path of one on this host", name)
	}
	return filepath.Abs(name)
}

// match makes sure that the options describe the lab in the folder.
func (o Options) match(spec lab.Spec) error {
	differs := func(has, fix string) error {
		return fmt.Errorf("the lab in %s has %s: %s, or run `ingot lab down` first", o.Dir, has, fix)
	}
	cluster, err := os.ReadFile(filepath.Join(o.Dir, ClusterFile))
	switch first, more := spec.Machines[0], o.lacking(spec); {
	case first.Arch != o.Arch:
		return differs(first.Arch.Name()+" machines", "pass --arch "+first.Arch.String())
	case first.Firmware != o.Firmware:
		return differs(string(first.Firmware)+" firmware", "pass --firmware "+string(first.Firmware))
	case first.SecureBoot != o.SecureBoot:
		return differs("another setting of Secure Boot", fmt.Sprint("pass --secure-boot=", first.SecureBoot))
	case o.ISOBoot && err == nil && !strings.Contains(string(cluster), "isoBoot:"):
		return differs("machines that netboot", "leave out --boot")
	case more.controlPlanes < 0 || more.workers < 0:
		nodes, controlPlanes := len(spec.Machines), o.shapeOf(spec).controlPlanes
		return differs(finding.Plural(nodes, "machine")+", and only grows", fmt.Sprintf("pass --nodes %d --control-planes %d or more", nodes, controlPlanes))
	case o.Image != "" && err == nil && !strings.Contains(string(cluster), strconv.Quote(o.Image)):
		return differs("another image", "change osImageURL in its "+ClusterFile)
	}
	return nil
}

// fillCache builds what needs the internet, which the lab's network cannot reach.
func fillCache(ctx context.Context, options Options) (software Software, err error) {
	software.Version, software.ISOBoot = options.KubernetesVersion, options.ISOBoot
	progress := ui.NewProgress(options.Progress, time.Now())
	defer progress.Close()
	builds, ctx := errgroup.WithContext(ctx)
	builds.Go(func() error {
		source := bootfiles.Source{Agent: options.Agent, CacheDir: options.CacheDir}
		_, err := source.Ensure(ctx, options.Arch, func(step string) { progress.Say("%s", step) }, nil)
		return err
	})
	recipe := nodeimage.Options{
		Arch: options.Arch, ForLab: true, ForEmulation: lab.Emulates(options.Arch), CacheDir: options.CacheDir,
		KubernetesVersion: options.KubernetesVersion,
		Progress:          func(step string) { progress.Say("node image: %s", step) },
	}
	builds.Go(func() error {
		for _, later := range laterVersions(options.KubernetesVersion) {
			layer := recipe
			layer.LayerOnly, layer.KubernetesVersion = true, later
			layer.Progress = func(step string) { progress.Say("layer of %s: %s", later, step) }
			path, err := nodeimage.Cached(ctx, layer)
			if err != nil {
				return err
			}
			software.Layers = append(software.Layers, path)
		}
		return nil
	})
	builds.Go(func() (err error) {
		if software.Image = options.Image; software.Image != "" {
			return nil
		}
		software.Image, err = nodeimage.Cached(ctx, recipe)
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("%w\nThe lab can also take a finished node image for %s, with --image FILE", err, options.Arch.Name())
		}
		return err
	})
	err = builds.Wait()
	return software, err
}

// laterVersions returns the minor versions after one, up to the default.
func laterVersions(minor string) (later []string) {
	current, err := version.ParseMajorMinor(minor)
	for err == nil && current.LessThan(version.MustParseMajorMinor(nodeimage.DefaultVersion)) {
		current = current.AddMinor(1)
		later = append(later, current.String())
	}
	return later
}

// run runs `ingot VERB cluster` on the two files.
func run(ctx context.Context, l *lab.Lab, options Options, verb string, mayBeOff bool) error {
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// With one port on both loopbacks, the link that the command prints works from the host.
	page, err := l.Forward(ctx, netip.MustParseAddrPort("127.0.0.1:0"))
	if err != nil {
		return err
	}
	args := []string{verb, "cluster", "-f", ClusterFile, "--hardware-csv", HardwareFile, "--page-address", page.String()}
	fmt.Fprintf(options.Progress, "The lab is up. In %s it now runs: ingot %s cluster -f %s --hardware-csv %s\n",
		options.Dir, verb, ClusterFile, HardwareFile)
	ingot := l.Command(running, options.Ingot, args...)
	ingot.Stderr = options.Progress
	// Ctrl-C must reach it once, through ctx: a second signal would end it at once.
	ingot.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if mayBeOff {
		claimed, err := claimedMachines(ctx, l)
		if err != nil {
			return err
		}
		go func() {
			if err := restorePower(running, l, claimed); err != nil {
				stop(err)
			}
		}()
	}
	if err := ingot.Run(); err != nil {
		return fmt.Errorf("the lab's cluster is not ready: %w", cmp.Or(context.Cause(running), err))
	}
	return nil
}

// claimedMachines must run while no Ingot holds the lab's state.
func claimedMachines(ctx context.Context, l *lab.Lab) (names []string, err error) {
	store, release, err := state.Open(ctx, filepath.Join(l.Dir(), Name, "state"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var claimed tinkv1.HardwareList
	err = store.List(ctx, &claimed, client.HasLabels{tinkv1.OwnerNameLabel})
	for _, hardware := range claimed.Items {
		names = append(names, hardware.Name)
	}
	return names, errors.Join(err, release())
}

// restorePower starts the machines of a lab that had stopped, since Ingot switches
// each on only once. They try the network first, so that an install that was cut
// short starts again. An installed machine gets no boot file, and goes on to its disk.
func restorePower(ctx context.Context, l *lab.Lab, claimed []string) error {
	err := l.WaitHTTP(ctx, fmt.Sprintf("http://%s/readyz", netip.AddrPortFrom(lab.AdminAddress(), boots.HTTPPort)))
	for _, machine := range l.Spec().Machines {
		switch {
		case err != nil:
		case machine.BMC == nil:
			err = l.PowerOn(ctx, machine.Name)
		// A released worker would come back as a node.
		case slices.Contains(claimed, machine.Name):
			err = l.Netboot(ctx, machine.Name)
		}
	}
	return err
}
