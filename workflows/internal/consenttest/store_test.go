package consenttest

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/workflows/internal/sitetest"
)

// store is a user's kubectl. It answers while a command runs.
type store struct {
	client.WithWatch
	*site
}

func (s *site) store() store {
	s.Helper()
	scheme := runtime.NewScheme()
	config, err := sitetest.StoreConfig(s.admin, filepath.Join(s.dir, stateDir))
	s.must(errors.Join(err, anywherev1.AddToScheme(scheme), tinkv1.AddToScheme(scheme), infrav1.AddToScheme(scheme), clusterv1.AddToScheme(scheme)))
	objects, err := client.NewWithWatch(config, client.Options{Scheme: scheme})
	s.must(err)
	return store{objects, s}
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func (s store) hardware(name string) *tinkv1.Hardware {
	s.Helper()
	stored := &tinkv1.Hardware{ObjectMeta: named(name)}
	s.must(s.Get(s.Context(), client.ObjectKeyFromObject(stored), stored))
	return stored
}

// handWritten returns the Hardware that a user of Tinkerbell would write for the machine.
func (m *machine) handWritten() *tinkv1.Hardware {
	address := &tinkv1.IP{Address: m.Address.String(), Netmask: "255.255.255.0", Gateway: m.site.gateway().String()}
	return &tinkv1.Hardware{ObjectMeta: named(m.name), Spec: tinkv1.HardwareSpec{
		Disks: []tinkv1.Disk{{Device: m.listedDisk}},
		Interfaces: []tinkv1.Interface{{
			DHCP:    &tinkv1.DHCP{MAC: m.MAC.String(), Hostname: m.name, IP: address},
			Netboot: &tinkv1.Netboot{AllowPXE: new(true), AllowWorkflow: new(true)},
		}},
	}}
}

// approve gives the yes that a GitOps user gives.
func (s store) approve(name string) {
	s.Helper()
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"ingot/approve-erase": %q}}}`, name)
	stored := &clusterv1.Cluster{ObjectMeta: named(clusterName)}
	s.must(s.Patch(s.Context(), stored, client.RawPatch(types.MergePatchType, patch)))
}

// worker returns the TinkerbellMachine of the cluster's only worker. It is empty while there is none, or one is leaving.
func (s store) worker() infrav1.TinkerbellMachine {
	s.Helper()
	var machines infrav1.TinkerbellMachineList
	s.must(s.List(s.Context(), &machines, client.HasLabels{clusterv1.MachineDeploymentNameLabel}))
	if len(machines.Items) != 1 || machines.Items[0].DeletionTimestamp != nil {
		return infrav1.TinkerbellMachine{}
	}
	return machines.Items[0]
}

// deleteWorker deletes the only worker's Machine, and returns once Cluster API has made another.
func (s store) deleteWorker(server *sitetest.Run) {
	s.Helper()
	old := s.worker()
	s.must(s.Delete(s.Context(), &clusterv1.Machine{ObjectMeta: named(metav1.GetControllerOf(&old).Name)}))
	server.Await("a new Machine", func() bool { return !slices.Contains([]types.UID{"", old.UID}, s.worker().UID) })
}

// awaitWorker waits until a drive is erased, or the only worker's Ready condition is as wanted.
func (s store) awaitWorker(server *sitetest.Run, what string, wanted func(ready metav1.Condition) bool) {
	s.Helper()
	server.Await(what, func() bool {
		return s.ledger.hasErased() || slices.ContainsFunc(s.worker().Status.Conditions, func(c metav1.Condition) bool {
			return c.Type == clusterv1.ReadyCondition && wanted(c)
		})
	})
}
