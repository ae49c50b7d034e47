// Package enrolment keeps what HookOS finds out about machines in their Hardware. When asked to,
// it also lists unlisted machines, and gives them the Workflows that WorkflowRuleSets describe.
package enrolment

import (
	"context"
	"encoding/json"
	"net"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/conflict"
	"github.com/ingot/ingot/internal/base/nic"
	"github.com/ingot/ingot/internal/installer/bootargs"
	"github.com/ingot/ingot/internal/installer/facts"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/netboot/boots"
)

// factsKey is the place of the facts in a Hardware's attributes.
const factsKey = "inBand"

// Auto says what happens to machines unasked.
type Auto struct {
	// Discovery stores a Hardware for each unlisted machine, and Enrolment heeds WorkflowRuleSets.
	Discovery, Enrolment bool
}

// Keeper is the boot services' FactsKeeper, and their Host in the mode auto-proxy.
type Keeper struct {
	Auto
	// Store must read from no cache.
	Store  client.Client
	Events timeline.Recorder
	// Expects tells at once whether a Workflow waits for the machine with that MAC.
	Expects func(net.HardwareAddr) bool

	// waiting has the MACs of the blank machines that wait in HookOS, and told those whose refusal has been reported.
	waiting, told sync.Map
}

// Welcome catches a machine once, and again only if that can cost it nothing.
func (k *Keeper) Welcome(mac net.HardwareAddr, hasBooted bool) (nic.NIC, bool) {
	_, waits := k.waiting.Load(mac.String())
	return nic.NIC{MAC: mac}, !hasBooted || waits || k.Expects(mac)
}

// Keep lets a machine that gets no Workflow wait for one only if it has no disk to go back to.
func (k *Keeper) Keep(ctx context.Context, report boots.Report) (bootargs.Verdict, error) {
	hardware, err := k.store(ctx, report)
	if err != nil {
		return "", err
	}
	k.waiting.Delete(report.MAC.String())
	if k.Expects(report.MAC) {
		return bootargs.Enrol, nil
	}
	// One that has just been discovered is still as good as unlisted.
	mayEnrol := report.Namespace == "" || hardware.Spec.Auto.EnrollmentEnabled && phase.Of(hardware) == tinkv1.PhaseAvailable
	if k.Enrolment && mayEnrol {
		switch isOrdered, err := k.enrol(ctx, report, hardware); {
		case err != nil:
			return "", err
		case isOrdered:
			return bootargs.Enrol, nil
		}
	}
	if report.Facts.HoldsData() || len(report.Facts.BlockDevices) == 0 {
		return bootargs.Leave, nil
	}
	k.waiting.Store(report.MAC.String(), true)
	return bootargs.Wait, nil
}

// store returns the Hardware that has the facts now, which is empty for a machine that stays unlisted.
func (k *Keeper) store(ctx context.Context, report boots.Report) (*tinkv1.Hardware, error) {
	hardware, key := &tinkv1.Hardware{}, client.ObjectKey{Namespace: report.Namespace, Name: report.Name}
	if report.Namespace == "" && !k.Discovery {
		return hardware, nil
	}
	if report.Namespace == "" {
		discovered := k.hardwareOf(report)
		if err := k.Store.Create(ctx, discovered); client.IgnoreAlreadyExists(err) != nil {
			return nil, err
		}
		key = client.ObjectKeyFromObject(discovered)
	}
	return hardware, conflict.Retry(retry.DefaultBackoff, func() error {
		*hardware = tinkv1.Hardware{}
		if err := k.Store.Get(ctx, key, hardware); err != nil {
			return err
		}
		attributes, err := withFacts(hardware.Status.Attributes, report.Facts)
		if err != nil {
			return err
		}
		return phase.ChangeStatus(ctx, k.Store, hardware, func(status *tinkv1.HardwareStatus) { status.Attributes = attributes })
	})
}

// hardwareOf has no address, so no cluster takes the machine before somebody has given it one.
func (k *Keeper) hardwareOf(report boots.Report) *tinkv1.Hardware {
	hardware := &tinkv1.Hardware{ObjectMeta: metav1.ObjectMeta{Namespace: anywherev1.SystemNamespace, Name: nameFor("discovery", report.MAC)}}
	hardware.Spec.AgentID, hardware.Spec.Auto.EnrollmentEnabled = report.MAC.String(), k.Enrolment
	hardware.Spec.Interfaces = []tinkv1.Interface{{
		DHCP: &tinkv1.DHCP{MAC: report.MAC.String(), Arch: report.Facts.Architecture, UEFI: report.Facts.UEFI},
	}}
	for _, d := range report.Facts.BlockDevices {
		if !d.Removable && d.StableName != "" {
			hardware.Spec.Disks = append(hardware.Spec.Disks, tinkv1.Disk{Device: d.StableName})
		}
	}
	return hardware
}

func nameFor(kind string, mac net.HardwareAddr) string {
	return kind + "-" + strings.ReplaceAll(mac.String(), ":", "-")
}

// withFacts keeps what other programs have put into attributes, which may be nil.
func withFacts(attributes *runtime.RawExtension, found facts.Facts) (_ *runtime.RawExtension, err error) {
	parts := partsOf(attributes)
	if parts[factsKey], err = json.Marshal(found); err != nil {
		return nil, err
	}
	text, err := json.Marshal(parts)
	return &runtime.RawExtension{Raw: text}, err
}

func partsOf(attributes *runtime.RawExtension) map[string]json.RawMessage {
	parts := map[string]json.RawMessage{}
	if attributes != nil {
		_ = json.Unmarshal(attributes.Raw, &parts) // The store takes only an object.
	}
	return parts
}

// FactsOf returns what Keep has stored.
func FactsOf(hardware *tinkv1.Hardware) (found facts.Facts, isKnown bool) {
	if hardware.Status.Attributes == nil {
		return found, false
	}
	err := json.Unmarshal(partsOf(hardware.Status.Attributes)[factsKey], &found)
	return found, err == nil
}
