package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/clusterfile"
)

// clusterFlags are those that `doctor` and `create cluster` share.
type clusterFlags struct {
	servingFlags
	file, cni, imageVersion string
	skipIPCheck, reimage    bool
}

func (f *clusterFlags) addTo(cmd *cobra.Command) {
	f.servingFlags.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&f.file, "filename", "f", "", "the cluster `FILE`")
	flags.StringVar(&f.cni, "cni", "", "`bridge` for the built-in pod network, whatever the file asks for")
	flags.StringVar(&f.imageVersion, "image-kubernetes-version", "", "the whole `VERSION` of Kubernetes in an image that does not tell, such as 1.34.3")
	flags.BoolVar(&f.skipIPCheck, "skip-ip-check", false, "do not check that the endpoint's address is free")
	flags.BoolVar(&f.reimage, "reimage", false, "erase the listed disk even where Ingot would refuse for fear of losing data")
}

func (f *clusterFlags) request() (cluster.Request, error) {
	cni, err := clusterfile.ParseCNI(f.cni)
	if err != nil {
		return cluster.Request{}, usageError{err}
	}
	s, err := f.parse()
	return cluster.Request{
		ClusterFile: f.file, HardwareFile: s.hardwareCSV, CNI: cni,
		Interface: s.interfaceName, Address: s.address, Mode: s.mode,
		ImageVersion: f.imageVersion, SkipIPCheck: f.skipIPCheck, Reimage: f.reimage,
	}, err
}

func newDoctorCommand(name string) *cobra.Command {
	var (
		flags  clusterFlags
		output outputFlag
	)
	cmd := &cobra.Command{
		Use:   name + " [-f cluster.yaml] [--hardware-csv hardware.csv]",
		Short: "Check the files, this host, its network and the image",
		Long: `Check the files, this host, its ports, its network and the image, and report every
fault at once. It changes nothing. "ingot create cluster" runs the same checks first.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			request, err := flags.request()
			if err == nil {
				request.Host, err = flags.host(cmd)
			}
			if err != nil {
				return err
			}
			plan, findings := cluster.Check(cmd.Context(), request)
			if output.json {
				if err := findings.WriteJSON(cmd.OutOrStdout()); err != nil || !findings.HasErrors() {
					return err
				}
				return errReported
			}
			if err := showFindings(cmd, findings); err != nil {
				return err
			}
			if plan.Network.Why != "" {
				fmt.Fprintln(cmd.OutOrStdout(), plan.Network.Why)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "Nothing stands in the way.")
			return err
		},
	}
	flags.addTo(cmd)
	output.addTo(cmd)
	return cmd
}

// newExperimentalCommand is the path by which EKS Anywhere's users know `doctor`.
func newExperimentalCommand() *cobra.Command {
	exp := newGroup("exp", "EKS Anywhere's name for doctor",
		newGroup("validate", "Check before acting", newGroup("create", "Check before creating", newDoctorCommand("cluster"))))
	exp.Hidden = true
	return exp
}
