// Package inventory keeps the stored Hardware and BMCs in line with the rows of hardware.csv.
package inventory

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/netboot/reservation"
)

// Rows is the rows of hardware.csv, with the store that is to follow them.
type Rows struct {
	Machines []hardware.Machine
	// KeepOthers leaves alone the stored rows that Machines lacks.
	KeepOthers bool
	Store      client.Client
	// Cached reads Hardware and BMCs, and Secrets their logins. Either may be a cache, or the Store.
	Cached, Secrets client.Reader
	// Index hears of each row before it is stored. It may be nil.
	Index Index
}

// Index is the boot services' list of machines.
type Index interface {
	Put(*tinkv1.Hardware)
	Remove(namespace, name string)
	// Decisions counts the requests that machines have made.
	Decisions() uint64
}

// noIndex is that of a command, whose server hears of the rows from the store.
type noIndex struct{}

func (noIndex) Put(*tinkv1.Hardware) {}
func (noIndex) Remove(_, _ string)   {}
func (noIndex) Decisions() uint64    { return 0 }

const (
	// importers lets the store put several new objects into one write to its disk.
	importers = 4
	// When machines make more than stormRequests while one row is stored, the next
	// waits for stormPause: they need the CPU, and do not need the store.
	stormRequests = 4
	stormPause    = 250 * time.Millisecond
)

// RowObject returns the Hardware of a row, with its RowDigest.
func RowObject(machine hardware.Machine) *tinkv1.Hardware {
	object := machine.Hardware()
	object.Spec.RowDigest = digestOf(object)
	return object
}

func digestOf(object client.Object) string {
	text, _ := json.Marshal(object) // A row gives no field that can fail.
	return fmt.Sprintf("%.12x", sha256.Sum256(text))
}

// CheckRow refuses a row whose name is that of Hardware that no row made, unless it says nothing
// else of that machine. stored may be nil.
func CheckRow(row hardware.Machine, stored *tinkv1.Hardware) error {
	if stored == nil || isFromRow(stored) {
		return nil
	}
	wanted := row.Hardware()
	wanted.Spec.Interfaces[0].Netboot = nil // Workflows change it.
	if equality.Semantic.DeepDerivative(wanted.Spec, stored.Spec) && equality.Semantic.DeepDerivative(wanted.Labels, stored.Labels) {
		return nil
	}
	return fmt.Errorf("the row %s on line %d (%s) has the name of the Hardware %s/%s (%s), which no row made and which is not the same: "+
		"rename or remove the row, or delete that Hardware with kubectl", row.Hostname, row.Line, identify(wanted), stored.Namespace, stored.Name, identify(stored))
}

func isFromRow(object *tinkv1.Hardware) bool { return object.Spec.RowDigest != "" }

func identify(object *tinkv1.Hardware) string {
	disk := "none"
	if len(object.Spec.Disks) > 0 {
		disk = object.Spec.Disks[0].Device
	}
	return fmt.Sprintf("MAC %s, disk %s", cmp.Or(firstMAC(object), "none"), disk)
}

// Import makes the stored Hardware follow hardware.csv. Hardware that a cluster
// has claimed stays as it is but for its BMC and name servers, and Hardware that came from
// elsewhere stays wholly.
//
// When Import returns, the Index knows every row. Storing the new ones
// takes milliseconds each, and is left to the function that it returns.
func (r Rows) Import(ctx context.Context) (storeNew func() error, err error) {
	if r.Index == nil {
		r.Index = noIndex{}
	}
	var stored tinkv1.HardwareList
	if err := r.Cached.List(ctx, &stored, client.InNamespace(anywherev1.SystemNamespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	rows, err := r.rowsFor(stored.Items)
	if err != nil {
		return nil, err
	}
	newBMCs, err := r.followBMCs(ctx, stored.Items, rows)
	if err != nil {
		return nil, err
	}
	var changed []*tinkv1.Hardware
	for i := range stored.Items {
		cached := &stored.Items[i]
		row := rows[cached.Name]
		delete(rows, cached.Name)
		if cached.Spec.RowDigest == rowDigest(row) || row == nil && r.outlivesItsRow(cached) {
			continue
		}
		// The cache may not know yet of a claim that has just been made or released.
		object := &tinkv1.Hardware{}
		if err := r.Store.Get(ctx, client.ObjectKeyFromObject(cached), object); err != nil {
			return nil, err
		}
		switch {
		case phase.IsClaimed(object) && (row == nil || needsInstall(row, object)):
			continue
		case row == nil:
			err = r.Store.Delete(ctx, object)
		case phase.IsClaimed(object):
			err = r.follow(ctx, object, row)
		default:
			object.Labels = row.Labels
			err = r.follow(ctx, object, row)
		}
		if err != nil {
			return nil, fmt.Errorf("bringing Hardware %s in line with hardware.csv: %w", object.Name, err)
		}
		if r.Index.Remove(object.Namespace, object.Name); row != nil {
			changed = append(changed, object)
		}
	}
	// Only now, since a row may have taken over another's MAC.
	for _, object := range changed {
		r.Index.Put(object)
	}
	for _, row := range rows {
		r.Index.Put(row)
	}
	return func() error { return r.createAll(ctx, rows, newBMCs) }, nil
}

// rowsFor returns the Hardware of the rows by name, less those that stand for Hardware that no row made.
func (r Rows) rowsFor(stored []tinkv1.Hardware) (map[string]*tinkv1.Hardware, error) {
	foreign := map[string]*tinkv1.Hardware{}
	for i := range stored {
		if !isFromRow(&stored[i]) {
			foreign[stored[i].Name] = &stored[i]
		}
	}
	rows := make(map[string]*tinkv1.Hardware, len(r.Machines))
	var clashes []error
	for _, machine := range r.Machines {
		if object := foreign[machine.Hostname]; object != nil {
			clashes = append(clashes, CheckRow(machine, object))
		} else {
			rows[machine.Hostname] = RowObject(machine)
		}
	}
	return rows, errors.Join(clashes...)
}

// outlivesItsRow tells whether Hardware stays though the file has no row of its name. That of
// a former node is all that knows of the data on its disk, so it stays until it is wiped, or
// until a row needs its MAC or its address.
func (r Rows) outlivesItsRow(object *tinkv1.Hardware) bool {
	if r.KeepOthers || !isFromRow(object) {
		return true
	}
	if !slices.ContainsFunc(object.Status.Installs, func(install tinkv1.Install) bool { return install.Cluster != "" }) || firstMAC(object) == "" {
		return false
	}
	nic := object.Spec.Interfaces[0].DHCP
	return !slices.ContainsFunc(r.Machines, func(row hardware.Machine) bool {
		return row.MAC.String() == nic.MAC || nic.IP != nil && row.Address.Addr().String() == nic.IP.Address
	})
}

func rowDigest(row *tinkv1.Hardware) string {
	if row == nil {
		return ""
	}
	return row.Spec.RowDigest
}

// Replace brings claimed Hardware in line with its row, as Import does not. The claim stays.
func (r Rows) Replace(ctx context.Context, row hardware.Machine) error {
	if row.BMC != nil {
		if err := r.storeBMC(ctx, row, nil); err != nil {
			return err
		}
	}
	return conflict.Retry(retry.DefaultBackoff, func() error {
		object, wanted := &tinkv1.Hardware{}, RowObject(row)
		if err := r.Store.Get(ctx, client.ObjectKeyFromObject(wanted), object); err != nil {
			return err
		}
		object.Labels = labels.Merge(object.Labels, wanted.Labels)
		return r.follow(ctx, object, wanted)
	})
}

// follow gives an object its row's spec, and keeps what no row says. That includes the netboot
// settings: an edit of the file must not send an installed machine back into HookOS.
func (r Rows) follow(ctx context.Context, object, row *tinkv1.Hardware) error {
	// What is known of one machine must not vouch for another that has taken its name.
	if firstMAC(object) != firstMAC(row) {
		emptied := object.DeepCopy()
		emptied.Status = tinkv1.HardwareStatus{}
		if err := r.Store.Status().Update(ctx, emptied); err != nil {
			return err
		}
		object.ResourceVersion, object.Status = emptied.ResourceVersion, emptied.Status
	}
	if len(object.Spec.Interfaces) > 0 {
		row.Spec.Interfaces[0].Netboot = object.Spec.Interfaces[0].Netboot
	}
	row.Spec.UserData, row.Spec.VendorData = object.Spec.UserData, object.Spec.VendorData
	object.Spec = row.Spec
	return r.Store.Update(ctx, object)
}

func (r Rows) createAll(ctx context.Context, rows map[string]*tinkv1.Hardware, bmcs map[string]hardware.Machine) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(importers)
	for name, row := range rows {
		delete(rows, name)
		group.Go(func() error {
			before := r.Index.Decisions()
			// Hardware can be claimed as soon as it is stored, and then needs its BMC.
			if machine, ok := bmcs[name]; ok {
				if err := r.storeBMC(ctx, machine, nil); err != nil {
					return fmt.Errorf("storing the BMC of %s: %w", name, err)
				}
			}
			if err := r.Store.Create(ctx, row); client.IgnoreAlreadyExists(err) != nil {
				return fmt.Errorf("storing Hardware %s: %w", name, err)
			}
			if r.Index.Decisions()-before > stormRequests {
				time.Sleep(stormPause)
			}
			return nil
		})
	}
	return group.Wait()
}

// MachineOf returns what the checks need of a stored row.
func MachineOf(object *tinkv1.Hardware) (machine hardware.Machine, usable bool) {
	if len(object.Spec.Interfaces) == 0 || object.Spec.Interfaces[0].DHCP == nil {
		return hardware.Machine{Hostname: object.Name}, false
	}
	dhcp := object.Spec.Interfaces[0].DHCP
	nic, err := reservation.Parse(dhcp)
	if len(object.Spec.Disks) > 0 {
		machine.Disk = object.Spec.Disks[0].Device
	}
	return hardware.Machine{
		Disk: machine.Disk, Hostname: object.Name, MAC: nic.MAC, OtherPorts: nic.OtherPorts, Address: nic.Address, Gateway: nic.Gateway, Nameservers: nic.Nameservers,
		VolumeDisk: object.Spec.VolumeDisk, Labels: object.Labels, VLAN: nic.VLAN, Arch: dhcp.Arch,
		Bond: nic.Bond, MTU: nic.MTU, IPv6Address: nic.IPv6Address, IPv6Gateway: nic.IPv6Gateway,
	}, err == nil && nic.Address.IsValid()
}

// HasChanged tells whether stored Hardware came from a row that is not as the file has it now, in more than its name servers.
func HasChanged(row hardware.Machine, stored *tinkv1.Hardware) bool {
	return isFromRow(stored) && needsInstall(RowObject(row), stored)
}

// needsInstall tells whether a row differs from its Hardware in what a node cannot be given in place.
func needsInstall(row, stored *tinkv1.Hardware) bool {
	former := row.DeepCopy()
	if former.Spec.RowDigest = ""; firstMAC(stored) != "" {
		former.Spec.Interfaces[0].DHCP.NameServers = stored.Spec.Interfaces[0].DHCP.NameServers
	}
	return digestOf(former) != stored.Spec.RowDigest
}
