package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/bmc"
	"github.com/ingot/ingot/internal/stack"
)

func newPowerCommand() *cobra.Command {
	return newGroup("power", "Switch a machine on or off through its BMC",
		newPowerActionCommand(bmcv1.PowerOn, "Switch a machine on"),
		newPowerActionCommand(bmcv1.PowerHardOff, "Cut a machine's power, with no warning to its OS"),
		newPowerActionCommand(bmcv1.PowerCycle, "Cut a machine's power if it is on, and switch it on"),
		newPowerActionCommand(bmcv1.PowerStatus, "Show whether a machine is on"),
	)
}

func newPowerActionCommand(action bmcv1.PowerAction, summary string) *cobra.Command {
	var (
		hardwareCSV string
		store       storeFlags
		output      outputFlag
	)
	cmd := &cobra.Command{
		Use:   string(action) + " MACHINE",
		Short: summary,
		Long:  summary + ".\nMACHINE is its hostname. Its BMC is looked up in --hardware-csv, or else in the state.",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var controller bmc.BMC
			if hardwareCSV != "" {
				controller, err = bmcInFile(cmd, hardwareCSV, args[0])
			} else {
				controller, err = bmcInState(cmd.Context(), store, args[0])
			}
			if err != nil {
				return err
			}
			power, err := controller.SetPower(cmd.Context(), action)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			if output.json {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(map[string]string{"machine": args[0], "bmc": controller.Host(), "power": string(power)})
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is %s\n", args[0], power)
			return err
		},
	}
	cmd.Flags().StringVarP(&hardwareCSV, "hardware-csv", "z", "", "the list of machines, a CSV `FILE`; with it, no state is needed")
	store.addTo(cmd)
	cmd.MarkFlagsMutuallyExclusive("hardware-csv", stateDirFlag, "kubeconfig")
	if action == bmcv1.PowerStatus {
		output.addTo(cmd)
	}
	return cmd
}

func bmcInFile(cmd *cobra.Command, path, name string) (bmc.BMC, error) {
	machines, findings := hardware.ReadFile(path)
	if findings.HasErrors() {
		return bmc.BMC{}, showFindings(cmd, findings)
	}
	i := slices.IndexFunc(machines, func(m hardware.Machine) bool { return strings.EqualFold(m.Hostname, name) })
	if i < 0 {
		return bmc.BMC{}, fmt.Errorf("%s has no machine %q: give a name from its hostname column", path, name)
	}
	return bmc.OfRow(machines[i])
}

// bmcInState lets go of the state before the BMC is asked, which may take a while.
func bmcInState(ctx context.Context, flags storeFlags, name string) (_ bmc.BMC, err error) {
	at, err := flags.locate()
	if err != nil {
		return bmc.BMC{}, fmt.Errorf("%w; --hardware-csv needs no state", err)
	}
	store, release, err := at.Open(ctx)
	if err != nil {
		return bmc.BMC{}, err
	}
	defer func() { err = errors.Join(err, release()) }()
	var object tinkv1.Hardware
	switch err := store.Get(ctx, client.ObjectKey{Namespace: stack.Namespace, Name: strings.ToLower(name)}, &object); {
	case apierrors.IsNotFound(err):
		return bmc.BMC{}, fmt.Errorf("the state in %s has no machine %q: give its hostname, or pass --hardware-csv", at.Describe(), name)
	case err != nil:
		return bmc.BMC{}, err
	case object.Spec.BMCRef == nil:
		return bmc.OfRow(hardware.Machine{Hostname: name})
	}
	var machine bmcv1.Machine
	if err := store.Get(ctx, client.ObjectKey{Namespace: stack.Namespace, Name: object.Spec.BMCRef.Name}, &machine); err != nil {
		return bmc.BMC{}, fmt.Errorf("reading the BMC of %s from the state: %w; pass --hardware-csv", name, err)
	}
	return bmc.OfMachine(ctx, store, &machine)
}
