package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	"github.com/ingot/ingot/internal/machine/bmc"
)

func newPowerCommand() *cobra.Command {
	return newGroup("power", "Switch a machine on or off through its BMC",
		newPowerActionCommand(bmcv1.PowerOn, "Switch a machine on"),
		newPowerActionCommand(bmcv1.PowerHardOff, "Ask a machine's OS to shut down, and wait until it is off"),
		newPowerActionCommand(bmcv1.PowerCycle, "Shut a machine down if it is on, and switch it on"),
		newPowerActionCommand(bmcv1.PowerStatus, "Show whether a machine is on"),
		newPowerTrustCommand(),
	)
}

const machineHelp = ".\nMACHINE is its hostname. Its BMC is looked up in --hardware-csv, or else in the state."

// powerRequest is the command line of one power action.
type powerRequest struct {
	action  bmcv1.PowerAction
	force   bool
	timeout time.Duration
}

func (r powerRequest) switchesOff() bool {
	return r.action == bmcv1.PowerHardOff || r.action == bmcv1.PowerCycle
}

func newPowerActionCommand(action bmcv1.PowerAction, summary string) *cobra.Command {
	var (
		request = powerRequest{action: action, timeout: bmc.ShutdownGrace}
		source  bmcFlags
		output  outputFlag
	)
	cmd := &cobra.Command{
		Use:   string(action) + " MACHINE",
		Short: summary,
		Long:  summary + machineHelp,
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if request.timeout <= 0 {
				return usagef("--timeout %s leaves the OS no time: give a duration such as 5m, or pass --force", request.timeout)
			}
			controller, err := source.find(cmd, args[0])
			if err != nil {
				return err
			}
			power, err := request.do(cmd.Context(), controller, func() {
				fmt.Fprintf(cmd.ErrOrStderr(), "Asked %s to shut down; waiting for up to %s\n", args[0], request.timeout)
			})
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
	source.addTo(cmd)
	if action == bmcv1.PowerStatus {
		output.addTo(cmd)
	}
	if request.switchesOff() {
		cmd.Flags().BoolVar(&request.force, "force", false, "cut the power at once, with no warning to the OS")
		cmd.Flags().DurationVar(&request.timeout, "timeout", request.timeout, "how long to wait for the OS to shut down")
	}
	return cmd
}

func (r powerRequest) do(ctx context.Context, controller bmc.BMC, waiting func()) (bmcv1.PowerState, error) {
	if !r.switchesOff() || r.force {
		return controller.SetPower(ctx, r.action)
	}
	err := controller.AskToShutDown(ctx, r.timeout, waiting)
	failure, _ := errors.AsType[*bmc.Error](err)
	switch {
	case errors.Is(err, bmc.ErrStillOn):
		return bmcv1.On, fmt.Errorf("%w. Its power was not cut, and it may yet go off: "+
			"wait longer with --timeout, or cut the power with --force", err)
	case failure != nil && failure.Reason == bmc.RequestRefused:
		return bmcv1.Unknown, fmt.Errorf("%w. Its power was not cut: if the BMC cannot ask an OS to shut down, pass --force", err)
	case err != nil:
		return bmcv1.Unknown, err
	case r.action == bmcv1.PowerCycle:
		return controller.SetPower(ctx, bmcv1.PowerOn)
	}
	return bmcv1.Off, nil
}

func newPowerTrustCommand() *cobra.Command {
	const summary = "Accept the certificate that a machine's BMC shows now"
	var (
		source      bmcFlags
		fingerprint string
	)
	cmd := &cobra.Command{
		Use:   "trust MACHINE",
		Short: summary,
		Long: summary + machineHelp + `
Ingot pins a BMC's certificate at first contact, and sends no login once it has
changed. Compare the new fingerprint with the BMC's own before you accept it.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return source.change(cmd, args[0], func(controller bmc.BMC) error {
				before, now, err := controller.Trust(cmd.Context(), fingerprint)
				if err != nil {
					return fmt.Errorf("%s: %w", args[0], err)
				}
				news := fmt.Sprintf("the BMC of %s is trusted with the certificate %s", args[0], now)
				if before != "" && before != now {
					news += ", in place of " + before
				}
				_, err = fmt.Fprintln(cmd.OutOrStdout(), news)
				return err
			})
		},
	}
	source.addTo(cmd)
	cmd.Flags().StringVar(&fingerprint, "fingerprint", "", "accept the certificate only if it has this `SHA256`")
	return cmd
}
