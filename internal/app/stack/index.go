package stack

import (
	"context"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/netboot/boots"
	"github.com/ingot/ingot/internal/store/inventory"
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
	s.index.Put(object, phase.MayNetboot(object, s.options.IsService))
}

// Import makes the stored Hardware follow hardware.csv. When it returns, the boot services know every
// row. Storing the new ones takes milliseconds each, and is left to the function that it returns.
func (s *Stack) Import(ctx context.Context, keepOthers bool) (storeNew func() error, err error) {
	rows := inventory.Rows{
		Machines: s.options.Machines, KeepOthers: keepOthers,
		Store: s.Client, Cached: s.cached, Secrets: s.mgrClient, Index: bootIndex{s.index, s},
	}
	return rows.Import(ctx)
}

// bootIndex tells the Roster too of what is put into it.
type bootIndex struct {
	*boots.Index
	stack *Stack
}

func (b bootIndex) Put(object *tinkv1.Hardware) { b.stack.putInIndex(object) }
