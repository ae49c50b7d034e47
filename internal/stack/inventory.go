package stack

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/provider"
	"github.com/ingot/ingot/internal/timeline"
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
	Unlist(name string)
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
					s.options.Roster.Unlist(name.Name)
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
		s.Tracker.Record(timeline.Event{Machine: object.Name, Stage: timeline.DHCP, Kind: timeline.Warning, Detail: err.Error()})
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
	rows := make(map[string]*tinkv1.Hardware, len(s.options.Machines))
	for _, machine := range s.options.Machines {
		rows[machine.Hostname] = RowObject(machine)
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
		if cached.Annotations[RowAnnotation] == rowDigest(row) || row == nil && s.options.KeepOtherRows {
			continue
		}
		// The cache may not know yet of a claim that has just been made or released.
		object := &tinkv1.Hardware{}
		if err := s.Client.Get(ctx, client.ObjectKeyFromObject(cached), object); err != nil {
			return nil, err
		}
		if provider.Claimed(object) {
			continue
		}
		if err := s.follow(ctx, object, row); err != nil {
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

func rowDigest(row *tinkv1.Hardware) string {
	if row == nil {
		return ""
	}
	return row.Annotations[RowAnnotation]
}

// follow deletes an object whose row is gone, or updates it. An update keeps the
// netboot settings: an edit of the file must not send an installed machine back
// into HookOS.
func (s *Stack) follow(ctx context.Context, object, row *tinkv1.Hardware) error {
	if row == nil {
		return s.Client.Delete(ctx, object)
	}
	if len(object.Spec.Interfaces) > 0 {
		row.Spec.Interfaces[0].Netboot = object.Spec.Interfaces[0].Netboot
	}
	row.Spec.UserData, row.Spec.VendorData = object.Spec.UserData, object.Spec.VendorData
	object.Labels, object.Spec = row.Labels, row.Spec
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
