package main

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app"
	"github.com/ingot/ingot/internal/app/preflight"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/store/floating"
	"github.com/ingot/ingot/internal/store/leader"
	"github.com/ingot/ingot/internal/store/management"
	"github.com/ingot/ingot/internal/store/state"
)

// replicaFlags are those of a `serve` whose store is an existing cluster.
type replicaFlags struct {
	kubeconfig, namespace, sharedIP, webhooks string
	folders                                   []string
}

// replica is replicaFlags as typed values.
type replica struct {
	management.Options
	sharedIP netip.Addr
	folders  []string
}

func (f *replicaFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "keep the state in the cluster that this `FILE` leads to (default in a pod: its own cluster)")
	flags.StringVar(&f.namespace, "namespace", "", "the `NAME` of the namespace for the replicas' Lease and keys (default: the pod's own, else "+management.DefaultNamespace+")")
	flags.StringVar(&f.sharedIP, "tinkerbell-ip", "", "a free `ADDRESS` on the interface's subnet, which the leader holds and machines are told, so that installs go on with a standby")
	flags.StringVar(&f.webhooks, "webhook-address", "", "the `ADDRESS[:PORT]` of this host at which the API server calls the built-in Cluster API (default: the one that leads to the API server, port 9443)")
	flags.StringArrayVar(&f.folders, "allow-files", nil, "a `FOLDER` of this host whose images and archives the cluster's templates may name; can be repeated (default: only URLs)")
	cmd.MarkFlagsMutuallyExclusive("kubeconfig", stateDirFlag)
}

// parse returns nil if the state is in a folder.
func (f *replicaFlags) parse(cmd *cobra.Command, s serving) (r *replica, err error) {
	if f.kubeconfig == "" && (!management.InPod() || cmd.Flags().Changed(stateDirFlag)) {
		if f.namespace+f.sharedIP+f.webhooks != "" || len(f.folders) > 0 || cmd.Flags().Changed("kubeconfig") {
			return nil, usagef("--allow-files, --namespace, --tinkerbell-ip and --webhook-address are for replicas that share a cluster: name it with --kubeconfig FILE")
		}
		return nil, nil
	}
	r = &replica{Options: management.Options{Kubeconfig: f.kubeconfig, Namespace: f.namespace}, folders: f.folders}
	r.ImportsRows = s.hardwareCSV != ""
	if faults := validation.IsDNS1123Label(f.namespace); f.namespace != "" && len(faults) > 0 {
		return nil, usagef("--namespace %q is not a namespace's name: %s", f.namespace, strings.Join(faults, "; "))
	}
	if r.Webhooks, err = management.ParseEndpoint(f.webhooks); err != nil {
		return nil, usagef("--webhook-address: %w", err)
	}
	for _, folder := range f.folders {
		if info, err := os.Stat(folder); err != nil || !info.IsDir() || !filepath.IsAbs(folder) {
			return nil, usagef("--allow-files %q is not the whole path of a folder on this host", folder)
		}
	}
	if f.sharedIP == "" {
		return r, nil
	}
	if r.sharedIP, err = netip.ParseAddr(f.sharedIP); err != nil || !r.sharedIP.Is4() {
		return nil, usagef("--tinkerbell-ip %q is not an IPv4 address: give a free one on the machines' subnet", f.sharedIP)
	}
	if s.address.IsValid() {
		return nil, usagef("machines are told either --tinkerbell-ip or --tinkerbell-bootstrap-ip: leave one out")
	}
	return r, nil
}

// runReplica stands by until this replica is the leader, and then serves.
func (s *server) runReplica(ctx context.Context, r *replica, findings finding.List) error {
	shared, sharedFindings := s.findSharedIP(r.sharedIP)
	subnet, hostFindings := preflight.Standby(s.request)
	findings = slices.Concat(findings, s.options.Host.Check(s.options.Host.CacheDir, s.options.Machines...))
	// The leader's checks bring this host's warnings.
	if all := slices.Concat(findings, sharedFindings, hostFindings); all.HasErrors() {
		return showFindings(s.cmd, all)
	}
	app.BypassProxy(subnet)
	s.options.Log = s.options.Host.LogTo(s.cmd.ErrOrStderr())
	store, err := management.Connect(ctx, r.Options)
	if err != nil {
		return err
	}
	objects, err := state.NewClient(rest.CopyConfig(store.Config))
	if err != nil {
		return err
	}
	s.options.Cluster, s.options.StateDir = store, ""
	s.options.AllowedFolders = r.folders
	s.sayRole(store, r.sharedIP)
	// A replica that takes over must not have this still to do.
	if _, err := stack.EnsureHookOS(ctx, s.options, s.options.Log); err != nil {
		return err
	}
	election := leader.Election{Config: store.Config, Namespace: store.Namespace, Standby: func(other string) {
		s.ready.Store(true)
		s.options.Progress.Say("standing by for the leader %s", other)
	}}
	return election.Run(ctx, func(ctx context.Context) error {
		s.ready.Store(false)
		s.options.Progress.Say("this replica is the leader")
		if err := s.choosePlace(ctx, slices.Concat(findings, app.FindPortsIn(ctx, objects, s.options.Machines))); err != nil {
			return err
		}
		if !r.sharedIP.IsValid() {
			return s.serve(ctx, r.Kubeconfig)
		}
		s.options.Network.Address = r.sharedIP
		return shared.Hold(ctx, func(ctx context.Context) error {
			s.options.Progress.Say("holding %s, which is the address that machines are told", r.sharedIP)
			return s.serve(ctx, r.Kubeconfig)
		})
	})
}

// findSharedIP also has the address choose the interface, of which a cluster's node has many.
func (s *server) findSharedIP(ip netip.Addr) (floating.Address, finding.List) {
	if !ip.IsValid() {
		return floating.Address{}, nil
	}
	shared, err := floating.Find(ip, s.request.Interface)
	if err == nil {
		s.request.Address, s.request.Interface = shared.Own()
	}
	if i := slices.IndexFunc(s.options.Machines, func(m hardware.Machine) bool { return m.Address.Addr() == ip }); i >= 0 {
		err = fmt.Errorf("it is the address of machine %s: choose a free one", s.options.Machines[i].Hostname)
	}
	if err != nil {
		return shared, finding.List{finding.Place{Field: "--tinkerbell-ip", Value: ip.String()}.Error(err.Error(), "")}
	}
	return shared, nil
}

func (s *server) sayRole(store *management.Cluster, sharedIP netip.Addr) {
	with := "the built-in Cluster API"
	if store.HasClusterAPI {
		with = "its own Cluster API, of which Ingot is only a provider"
	}
	s.options.Progress.Say("the state is in the cluster at %s, with %s", store.Config.Host, with)
	if !sharedIP.IsValid() {
		s.options.Progress.Say("with no --tinkerbell-ip, installs that are under way cannot go on with a standby on another host")
	}
}
