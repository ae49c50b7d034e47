package main

import (
	"context"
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
	"github.com/ingot/ingot/internal/app"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/machine/bmc"
	"github.com/ingot/ingot/internal/store/state"
)

// bmcFlags say where a machine's BMC is looked up.
type bmcFlags struct {
	hardwareCSV string
	store       storeFlags
}

func (f *bmcFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.hardwareCSV, "hardware-csv", "z", "", "the list of machines, a CSV `FILE`; with it, no state is needed")
	f.store.addTo(cmd)
}

// find returns a machine's BMC. It lets go of the state first, since an action may take minutes.
func (f *bmcFlags) find(cmd *cobra.Command, name string) (found bmc.BMC, err error) {
	if f.hardwareCSV == "" {
		err = f.inState(cmd.Context(), name, func(controller bmc.BMC) error {
			found = controller
			// The action meets a fault of the BMC again, and may get around it by IPMI.
			if err := found.Pin(cmd.Context()); !errors.As(err, new(*bmc.Error)) {
				return err
			}
			return nil
		})
		return found, err
	}
	row, err := f.row(cmd, name)
	if err != nil {
		return bmc.BMC{}, err
	}
	// Opening the state takes seconds, and is of no use while the file's pin is right.
	if found, err = bmc.OfRow(row); err != nil || found.ShowsPin(cmd.Context()) {
		return found, err
	}
	if err := f.sharePins(cmd, row, found.IsPinned()); err != nil {
		return bmc.BMC{}, err
	}
	return bmc.OfRow(row)
}

// change runs work, which changes a BMC's pin, and takes the new pin to the state as well as the file.
func (f *bmcFlags) change(cmd *cobra.Command, name string, work func(bmc.BMC) error) error {
	if f.hardwareCSV == "" {
		return f.inState(cmd.Context(), name, work)
	}
	row, err := f.row(cmd, name)
	if err != nil {
		return err
	}
	controller, err := bmc.OfRow(row)
	if err != nil {
		return err
	}
	if err := work(controller); err != nil {
		return err
	}
	return f.sharePins(cmd, row, true)
}

func (f *bmcFlags) row(cmd *cobra.Command, name string) (hardware.Machine, error) {
	machines, findings := hardware.ReadFile(f.hardwareCSV)
	if findings.HasErrors() {
		return hardware.Machine{}, showFindings(cmd, findings)
	}
	return rowNamed(machines, name, f.hardwareCSV)
}

func rowNamed(machines []hardware.Machine, name, path string) (hardware.Machine, error) {
	i := slices.IndexFunc(machines, func(m hardware.Machine) bool { return strings.EqualFold(m.Hostname, name) })
	if i < 0 {
		return hardware.Machine{}, fmt.Errorf("%s has no machine %q: give a name from its hostname column", path, name)
	}
	return machines[i], nil
}

// sharePins only warns of a state that no flag names if the file has a pin, since the file alone must do
// when the state is broken. Without one, the state may have the pin that would keep the password from a stranger.
func (f *bmcFlags) sharePins(cmd *cobra.Command, row hardware.Machine, fileHasPin bool) error {
	at, err := f.store.locate()
	isFound := err == nil
	if isFound {
		err = app.SharePins(cmd.Context(), at, []hardware.Machine{row})
	}
	if f.store.given() != (state.Location{}) {
		return err
	}
	if !isFound || err == nil {
		return nil
	}
	if !fileHasPin {
		return fmt.Errorf("%w; to do without the state, run `ingot power trust %s -z %s` first, or run this in another folder", err, row.Hostname, f.hardwareCSV)
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "warning:", err)
	return nil
}

// inState runs work on a machine's BMC while the state is open.
func (f *bmcFlags) inState(ctx context.Context, name string, work func(bmc.BMC) error) (err error) {
	at, err := f.store.locate()
	if err != nil {
		return fmt.Errorf("%w; --hardware-csv needs no state", err)
	}
	store, release, err := at.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release()) }()
	machine, err := storedBMC(ctx, store, name)
	if err != nil {
		return fmt.Errorf("%s: %w", at.Describe(), err)
	}
	controller, err := bmc.OfMachine(ctx, store, machine)
	if err != nil {
		return err
	}
	return work(controller)
}

// storedBMC takes the name of a Hardware, or NAMESPACE/NAME of a BMC's Machine.
func storedBMC(ctx context.Context, store client.Reader, name string) (*bmcv1.Machine, error) {
	key := client.ObjectKey{Namespace: stack.Namespace, Name: "bmc-" + strings.ToLower(name)}
	if namespace, machine, ok := strings.Cut(name, "/"); ok {
		key = client.ObjectKey{Namespace: namespace, Name: machine}
	} else {
		var object tinkv1.Hardware
		switch err := store.Get(ctx, client.ObjectKey{Namespace: stack.Namespace, Name: strings.ToLower(name)}, &object); {
		case apierrors.IsNotFound(err):
			// The Machine may be there without its Hardware.
		case err != nil:
			return nil, err
		case object.Spec.BMCRef == nil:
			_, err := bmc.OfRow(hardware.Machine{Hostname: name})
			return nil, err
		default:
			key.Name = object.Spec.BMCRef.Name
		}
	}
	machine := &bmcv1.Machine{}
	err := store.Get(ctx, key, machine)
	if apierrors.IsNotFound(err) {
		err = fmt.Errorf("the state has no machine %q with a BMC: give its hostname, or pass --hardware-csv", name)
	}
	return machine, err
}
