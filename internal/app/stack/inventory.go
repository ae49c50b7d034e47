package stack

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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// RowAnnotation marks Hardware, or a BMC, that came from hardware.csv, with a digest of its row.
const RowAnnotation = "ingot/row-digest"

const (
	// importers lets the store put several new objects into one write to its disk.
	importers = 4
	// When machines make more than stormRequests while one row is stored, the next
	// waits for stormPause: they need the CPU, and do not need the store.
	stormRequests = 4
	stormPause    = 250 * time.Millisecond
)

// Roster hears which machines are listed.
type Roster interface {
	List(*tinkv1.Hardware)
	Unlist(namespace, name string)
}

// followHardware keeps the boot index equal to the stored Hardware. The function
// that it returns waits until the index has first caught up.
func (s *Stack) followHardware(ctx context.Context, informers cache.Informers) (wait func() error, err error) {
	informer, err := informers.GetInformer(ctx, &tinkv1.Hardware{})
	if err != nil {
		return nil, err
	}
	put := func(object any) { s.putInIndex(object.(*tinkv1.Hardware)) }
	handler, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    put,
		UpdateFunc: func(_, object any) { put(object) },
		DeleteFunc: func(object any) {
			if name, err := toolscache.DeletionHandlingObjectToName(object); err == nil {
				if s.index.Remove(name.Namespace, name.Name); s.options.Roster != nil {
					s.options.Roster.Unlist(name.Namespace, name.Name)
				}
			}
		},
	})
	return func() error {
		toolscache.WaitForCacheSync(ctx.Done(), handler.HasSynced)
		return ctx.Err()
	}, err
}

func (s *Stack) putInIndex(object *tinkv1.Hardware) {
	if s.options.Roster != nil {
		s.options.Roster.List(object)
	}
	if err := s.index.Put(object, s.options.MayNetboot(object)); err != nil {
		s.Tracker.Record(phase.EventOf(object, timeline.DHCP, timeline.Warning, err.Error()))
	}
}

// RowObject returns the Hardware of a row, with its RowAnnotation.
func RowObject(machine hardware.Machine) *tinkv1.Hardware {
	object := machine.Hardware()
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, RowAnnotation, digestOf(object))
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

func isFromRow(object *tinkv1.Hardware) bool { return object.Annotations[RowAnnotation] != "" }

func identify(object *tinkv1.Hardware) string {
	disk := "none"
	if len(object.Spec.Disks) > 0 {
		disk = object.Spec.Disks[0].Device
	}
	return fmt.Sprintf("MAC %s, disk %s", cmp.Or(firstMAC(object), "none"), disk)
}

// Import makes the stored Hardware follow hardware.csv. Hardware that a cluster
// has claimed stays as it is but for its BMC, and Hardware that came from
// elsewhere stays wholly.
//
// When Import returns, the boot services know every row. Storing the new ones
// takes milliseconds each, and is left to the function that it returns.
func (s *Stack) Import(ctx context.Context) (storeNew func() error, err error) {
	var stored tinkv1.HardwareList
	if err := s.cached.List(ctx, &stored, client.InNamespace(Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	rows, err := s.rowsFor(stored.Items)
	if err != nil {
		return nil, err
	}
	newBMCs, err := s.followBMCs(ctx, stored.Items, rows)
	if err != nil {
		return nil, err
	}
	var changed []*tinkv1.Hardware
	for i := range stored.Items {
		cached := &stored.Items[i]
		row := rows[cached.Name]
		delete(rows, cached.Name)
		if cached.Annotations[RowAnnotation] == rowDigest(row) || row == nil && s.outlivesItsRow(cached) {
			continue
		}
		// The cache may not know yet of a claim that has just been made or released.
		object := &tinkv1.Hardware{}
		if err := s.Client.Get(ctx, client.ObjectKeyFromObject(cached), object); err != nil {
			return nil, err
		}
		if phase.IsClaimed(object) {
			continue
		}
		if row == nil {
			err = s.Client.Delete(ctx, object)
		} else {
			object.Labels = row.Labels
			err = s.follow(ctx, object, row)
		}
		if err != nil {
			return nil, fmt.Errorf("bringing Hardware %s in line with hardware.csv: %w", object.Name, err)
		}
		if s.index.Remove(object.Namespace, object.Name); row != nil {
			changed = append(changed, object)
		}
	}
	// Only now, since a row may have taken over another's MAC.
	for _, object := range changed {
		s.putInIndex(object)
	}
	for _, row := range rows {
		s.putInIndex(row)
	}
	return func() error { return s.createAll(ctx, rows, newBMCs) }, nil
}

// rowsFor returns the Hardware of the rows by name, less those that stand for Hardware that no row made.
func (s *Stack) rowsFor(stored []tinkv1.Hardware) (map[string]*tinkv1.Hardware, error) {
	foreign := map[string]*tinkv1.Hardware{}
	for i := range stored {
		if !isFromRow(&stored[i]) {
			foreign[stored[i].Name] = &stored[i]
		}
	}
	rows := make(map[string]*tinkv1.Hardware, len(s.options.Machines))
	var clashes []error
	for _, machine := range s.options.Machines {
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
func (s *Stack) outlivesItsRow(object *tinkv1.Hardware) bool {
	if s.options.KeepOtherRows || !isFromRow(object) {
		return true
	}
	if !slices.ContainsFunc(object.Status.Installs, func(install tinkv1.Install) bool { return install.Cluster != "" }) || firstMAC(object) == "" {
		return false
	}
	nic := object.Spec.Interfaces[0].DHCP
	return !slices.ContainsFunc(s.options.Machines, func(row hardware.Machine) bool {
		return row.MAC.String() == nic.MAC || nic.IP != nil && row.Address.Addr().String() == nic.IP.Address
	})
}

func rowDigest(row *tinkv1.Hardware) string {
	if row == nil {
		return ""
	}
	return row.Annotations[RowAnnotation]
}

// ReplaceRow brings claimed Hardware in line with its row, as Import does not. The claim stays.
func (s *Stack) ReplaceRow(ctx context.Context, row hardware.Machine) error {
	if err := s.StoreBMC(ctx, row); err != nil {
		return err
	}
	return conflict.Retry(retry.DefaultBackoff, func() error {
		object, wanted := &tinkv1.Hardware{}, RowObject(row)
		if err := s.Client.Get(ctx, client.ObjectKeyFromObject(wanted), object); err != nil {
			return err
		}
		object.Labels = labels.Merge(object.Labels, wanted.Labels)
		return s.follow(ctx, object, wanted)
	})
}

// follow gives an object its row's spec, and keeps what no row says. That includes the netboot
// settings: an edit of the file must not send an installed machine back into HookOS.
func (s *Stack) follow(ctx context.Context, object, row *tinkv1.Hardware) error {
	// What is known of one machine must not vouch for another that has taken its name.
	if firstMAC(object) != firstMAC(row) {
		emptied := object.DeepCopy()
		emptied.Status = tinkv1.HardwareStatus{}
		if err := s.Client.Status().Update(ctx, emptied); err != nil {
			return err
		}
		object.ResourceVersion, object.Status = emptied.ResourceVersion, emptied.Status
		delete(object.Annotations, tinkv1.OldInstallsAnnotation)
		delete(object.Annotations, tinkv1.OldErasedDiskAnnotation)
	}
	if len(object.Spec.Interfaces) > 0 {
		row.Spec.Interfaces[0].Netboot = object.Spec.Interfaces[0].Netboot
	}
	row.Spec.UserData, row.Spec.VendorData = object.Spec.UserData, object.Spec.VendorData
	object.Spec = row.Spec
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, RowAnnotation, rowDigest(row))
	return s.Client.Update(ctx, object)
}

func (s *Stack) createAll(ctx context.Context, rows map[string]*tinkv1.Hardware, bmcs map[string]hardware.Machine) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(importers)
	for name, row := range rows {
		delete(rows, name)
		group.Go(func() error {
			before := s.index.Decisions()
			// Hardware can be claimed as soon as it is stored, and then needs its BMC.
			if machine, ok := bmcs[name]; ok {
				if err := s.storeBMC(ctx, machine, nil); err != nil {
					return fmt.Errorf("storing the BMC of %s: %w", name, err)
				}
			}
			if err := s.Client.Create(ctx, row); client.IgnoreAlreadyExists(err) != nil {
				return fmt.Errorf("storing Hardware %s: %w", name, err)
			}
			if s.index.Decisions()-before > stormRequests {
				time.Sleep(stormPause)
			}
			return nil
		})
	}
	return group.Wait()
}
