package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/app"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/store/state"
)

// siteFlags belong to every command that works on a cluster.
type siteFlags struct {
	servingFlags
	stateDir   string
	kubeconfig kubeconfigFlag
	dryRun     bool
}

func (f *siteFlags) addTo(cmd *cobra.Command) {
	f.servingFlags.addTo(cmd)
	cmd.Flags().StringVar(&f.stateDir, stateDirFlag, "", "the `FOLDER` with the state, such as that of a running 'ingot serve' (default: NAME/state)")
	f.kubeconfig.addTo(cmd)
}

func (f *siteFlags) site(cmd *cobra.Command) (site app.Site, hardwareCSV string, err error) {
	s, err := f.parse()
	if err != nil {
		return site, "", err
	}
	site = app.Site{Location: state.Location{StateDir: f.stateDir, Kubeconfig: f.kubeconfig.path}, Interface: s.interfaceName, Address: s.address, Mode: s.mode}
	if site.Remote() || f.dryRun {
		site.Host, err = f.clientHost(cmd)
	} else {
		site.Host, err = f.host(cmd)
	}
	return site, s.hardwareCSV, err
}

// clientHost is for a command that leaves the machines to an Ingot elsewhere, and so needs no agent.
func (f *siteFlags) clientHost(cmd *cobra.Command) (stack.Host, error) {
	for _, name := range []string{"tinkerbell-bootstrap-ip", "dhcp-mode", "ipxe-dir"} {
		if cmd.Flags().Changed(name) {
			fmt.Fprintf(cmd.ErrOrStderr(), "note: --%s is ignored: the `ingot serve` in the cluster answers the machines, by its own flags\n", name)
		}
	}
	cache, cacheErr := cacheDir()
	registries, registriesErr := f.registries.load()
	return stack.Host{CacheDir: cache, Registries: registries}, errors.Join(cacheErr, registriesErr)
}

// kubeconfigFlag names a management cluster. It comes after the command's --state-dir.
type kubeconfigFlag struct{ path string }

func (f *kubeconfigFlag) addTo(cmd *cobra.Command) {
	cmd.Flags().Func("kubeconfig", "the `FILE` of a cluster where 'ingot serve' runs, which then holds the state", func(path string) error {
		// A shell's unset variable must not start a second Ingot on this host.
		if f.path = path; path == "" {
			return errors.New("give a file, or leave the flag out")
		}
		return nil
	})
	cmd.MarkFlagsMutuallyExclusive("kubeconfig", stateDirFlag)
}

// locate finds the state of a cluster that exists.
func locate(name string, given state.Location) (at state.Location, err error) {
	if err := app.CheckFolder(given, name); err != nil {
		return at, err
	}
	if _, err := os.Stat(app.OwnStateDir(name)); given.Remote() || given.StateDir == "" && err == nil {
		return app.Locate(given, name), nil
	}
	return (&storeFlags{folder: stateFlag{given.StateDir}}).locate()
}

// nameFlag lets a cluster be named by its file, as EKS Anywhere's commands do.
type nameFlag struct{ file string }

func (f *nameFlag) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.file, "filename", "f", "", "the cluster `FILE`, in place of the name")
}

func (f *nameFlag) read(cmd *cobra.Command, args []string) (string, error) {
	switch {
	case (len(args) == 0) == (f.file == ""):
		return "", usagef("give either the cluster's name or -f cluster.yaml")
	case f.file != "":
		return clusterNameIn(cmd, f.file)
	case !clusterfile.ValidName(args[0]):
		return "", usagef("%.60q is not a cluster's name", args[0])
	}
	return args[0], nil
}

// clusterNameIn reads a cluster file for its name alone, and reports faults only if it has none.
func clusterNameIn(cmd *cobra.Command, path string) (string, error) {
	file, findings := clusterfile.ReadFile(path)
	if file == nil || file.Name == "" {
		return "", errors.Join(showFindings(cmd, findings), errReported)
	}
	return file.Name, nil
}

// clusterFlags are those that `doctor`, `create cluster` and `upgrade cluster` share.
type clusterFlags struct {
	siteFlags
	file, cni   string
	choices     clusterfile.Choices
	skipIPCheck bool
	reimage     reimageFlag
}

func (f *clusterFlags) addTo(cmd *cobra.Command) {
	f.siteFlags.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&f.file, "filename", "f", "", "the cluster `FILE`")
	flags.StringVar(&f.cni, "cni", "", "the pod `NETWORK`, whatever the file asks for: bridge, cilium or none")
	flags.StringVar(&f.choices.ImageKubernetesVersion, "image-kubernetes-version", "", "the whole `VERSION` of Kubernetes in an image that does not tell, such as 1.34.3")
	flags.StringArrayVar(&f.choices.KubernetesLayers, "kubernetes-layer", nil, "the `FILE` to lay on a stock cloud image, once for each architecture (default: one that Ingot builds)")
	flags.StringVar(&f.choices.Bottlerocket.BootstrapImage, "bottlerocket-bootstrap-image", "", "the container `IMAGE` that runs kubeadm on Bottlerocket")
	flags.StringVar(&f.choices.Bottlerocket.PauseImage, "bottlerocket-pause-image", "", "Bottlerocket's pause `IMAGE` (default: its own choice)")
	flags.StringVar(&f.choices.Bottlerocket.AdminImage, "bottlerocket-admin-image", "", "Bottlerocket's admin container `IMAGE` (default: its own choice)")
	flags.StringVar(&f.choices.KubeVIPImage, "kube-vip-image", "", "the `IMAGE` that holds the endpoint of several control plane nodes (default: "+nodesettings.KubeVIPImage+")")
	flags.BoolVar(&f.skipIPCheck, "skip-ip-check", false, "do not check that the endpoint's address is free")
	f.reimage.addTo(cmd)
}

func (f *clusterFlags) request(cmd *cobra.Command) (app.Request, error) {
	var err error
	if f.choices.CNI, err = clusterfile.ParseCNI(f.cni); err != nil {
		return app.Request{}, usageError{err}
	}
	// The server has another working folder.
	for i, path := range f.choices.KubernetesLayers {
		if f.choices.KubernetesLayers[i], err = filepath.Abs(path); err != nil {
			return app.Request{}, err
		}
	}
	site, hardwareCSV, err := f.site(cmd)
	return app.Request{
		Site: site, ClusterFile: f.file, HardwareFile: hardwareCSV, Choices: f.choices, SkipIPCheck: f.skipIPCheck, Reimage: f.reimage.Reimage,
	}, err
}

// patienceFlags limit the wait for machines.
type patienceFlags struct {
	limit time.Duration
	none  bool
}

func (f *patienceFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.limit, "control-plane-wait-timeout", time.Hour, "how long to wait for the machines, from power-on to Ready")
	cmd.Flags().BoolVar(&f.none, "no-timeouts", false, "wait for the machines without limit")
	acceptUpstreamFlags(cmd, "Ingot does not need it",
		[]string{"bundles-override", "external-etcd-wait-timeout", "per-machine-wait-timeout", "skip-validations", "unhealthy-machine-timeout", "node-startup-timeout"},
		"force-cleanup")
}

// timeout is zero for none.
func (f *patienceFlags) timeout() (time.Duration, error) {
	switch {
	case f.limit <= 0:
		return 0, usagef("--control-plane-wait-timeout %s leaves no time: give a length such as 30m, or pass --no-timeouts", f.limit)
	case f.none:
		return 0, nil
	}
	return f.limit, nil
}

// withProgress runs a job that can be resumed, and shows how it goes.
func withProgress(cmd *cobra.Command, begun time.Time, opening string, timeout time.Duration, job func(context.Context, time.Duration, *ui.Progress) error) error {
	progress := ui.NewProgress(cmd.ErrOrStderr(), begun)
	defer progress.Close()
	if opening != "" {
		progress.Say("%s", opening)
	}
	err := job(cmd.Context(), timeout, progress)
	if err != nil && cmd.Context().Err() != nil {
		return errors.New("interrupted. To resume, run the same command again in this folder")
	}
	return err
}
