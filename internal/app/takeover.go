package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/privatefile"
	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/cluster/backup"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/store/inventory"
)

// Takeover brings a cluster into a state folder that did not make it, as `recover` and `restore` do.
// It is of use only if no finding is an error.
type Takeover struct {
	*Plan
	record backup.Record
	keys   backup.Keys
	// adopted has the group of each machine that runs on as it is.
	adopted map[string]string
	holder  string
	// restored is nil unless the control plane node is installed from a backup.
	restored *restoration
}

func (t *Takeover) locate(ctx context.Context, request Request) (err error) {
	name := t.record.Name
	if !clusterfile.ValidName(name) {
		return fmt.Errorf("%.60q is not a cluster's name", name)
	}
	t.Plan = &Plan{Request: request, keepsOtherRows: true}
	t.askBMCsForPorts(ctx)
	t.Location = Locate(request.Location, name)
	t.seen, err = look(ctx, t.Location, name)
	return err
}

// isUnderWay tells whether an earlier run has begun this, and was cut short.
func (t *Takeover) isUnderWay() bool {
	stored := t.seen.Object.Status.Consent.Takeover
	return stored != nil && stored.Backup == t.wanted().Backup
}

func (t *Takeover) wanted() anywherev1.Takeover {
	wanted := anywherev1.Takeover{
		Holder: t.holder, NodeService: t.record.NodeService, IsHardened: t.record.IsHardened, HasEncryptionKey: t.keys.HasEncryption(),
	}
	if t.restored != nil {
		wanted.Data, wanted.Backup = t.restored.dataPath, t.restored.head.Created.UTC().Format(time.RFC3339Nano)
	}
	return wanted
}

// plan reads the user's two files, or else those that the record has, and changes nothing but to write those out.
func (t *Takeover) plan(ctx context.Context) (findings finding.List) {
	if err := t.writeFiles(); err != nil {
		return finding.List{finding.Place{}.Error(err.Error(), "")}
	}
	if t.ClusterFile != "" {
		t.Cluster, findings = clusterfile.ReadFile(t.ClusterFile)
	} else {
		t.Cluster, findings = t.record.File()
	}
	if t.Cluster == nil || findings.HasErrors() {
		return findings
	}
	if t.Cluster.Name != t.record.Name {
		return finding.List{t.Cluster.At.Name.Error("is not the cluster "+t.record.Name, "give that cluster's file")}
	}
	if plane := t.Cluster.ControlPlane; t.restored != nil && plane.Count > 1 {
		const fix = "give a cluster file with count: 1 as -f, and raise it again afterwards"
		return finding.List{plane.At.Count.Error("must be 1, since a backup is restored on one control plane node", fix)}
	}
	t.Cluster.Choices.Machines, t.Cluster.Choices.RemoveNodes = nil, nil
	if findings = t.load(findings, nil, false); findings.HasErrors() {
		return findings
	}
	var erased []string
	if t.restored != nil {
		erased = []string{t.restored.node}
	}
	reimaged, more := t.reimaged()
	t.order.Ask(reimaged)
	t.order.TakeOver(t.wanted(), t.adopted, erased)
	findings = slices.Concat(findings, more, t.order.Inspect(ctx, t.Host.Sources()), t.fetchAddOns(ctx))
	if findings.HasErrors() {
		return findings
	}
	return slices.Concat(findings, t.order.Decide(ctx), t.checkChoice(erased))
}

func (t *Takeover) recordedNodes() (machines []hardware.Machine) {
	for _, n := range t.record.Nodes {
		if machine, isUsable := inventory.MachineOf(&n.Hardware); isUsable {
			machines = append(machines, machine)
		}
	}
	return machines
}

// checkChoice makes sure that the file's groups take exactly the machines that the cluster has.
func (t *Takeover) checkChoice(erased []string) finding.List {
	wanted := sets.KeySet(t.adopted).Insert(erased...)
	taken := sets.New(t.order.Erased()...)
	for _, n := range t.seen.Where((*cluster.Node).Installed) {
		taken.Insert(n.Hardware.Name)
	}
	if wanted.Equal(taken) {
		return nil
	}
	problem := fmt.Sprintf("the cluster's nodes are %s, and these files would take %s", strings.Join(sets.List(wanted), ", "), strings.Join(sets.List(taken), ", "))
	return finding.List{finding.Place{}.Error(problem, "give the rows, counts and selectors that the cluster has now, and change them afterwards")}
}

// writeFiles gives the user the two files back, in the cluster's folder, unless they were given or are there.
func (t *Takeover) writeFiles() error {
	name := t.record.Name
	if t.ClusterFile == "" && len(t.record.Documents) == 0 || t.HardwareFile == "" && len(t.record.Nodes) == 0 {
		return errors.New("the cluster holds no copy of its files, since an older Ingot made it: pass them with -f and --hardware-csv")
	}
	if err := makeFolder(t.Location, name); err != nil {
		return err
	}
	text, err := t.record.FileText()
	if err != nil {
		return err
	}
	if t.ClusterFile == "" {
		err = writeNew(filepath.Join(name, "cluster.yaml"), text)
	}
	if t.HardwareFile == "" {
		t.HardwareFile = filepath.Join(name, "hardware.csv")
		err = errors.Join(err, writeNew(t.HardwareFile, []byte(hardware.Text(t.recordedNodes()))))
	}
	return err
}

func writeNew(path string, content []byte) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	defer GiveToSudoUser(path)
	return privatefile.Write(path, content)
}

// Run returns once the cluster is Ready in this store. If it is cut short, the same command resumes.
func (t *Takeover) Run(ctx context.Context, timeout time.Duration, progress *ui.Progress) error {
	if t.restored != nil {
		if err := t.prepareRestoration(progress); err != nil {
			return err
		}
	}
	return t.connect(ctx, t.job(), progress, func(ctx context.Context, s *session) error {
		if err := t.seed(ctx, s); err != nil {
			return err
		}
		// The consent has to name the machines as the store now knows them.
		var err error
		if t.seen.State, err = cluster.ReadState(ctx, s.store, s.store, t.record.Name); err != nil {
			return err
		}
		if findings := t.plan(ctx); findings.HasErrors() {
			return errors.New(findings.ErrorText())
		}
		wanted := goal{condition: anywherev1.Ready, missing: "no cluster", timeout: timeout, servesMachines: t.restored != nil}
		if t.restored == nil {
			// A node that is down is no reason to go without a state.
			wanted.condition = anywherev1.Reconciled
		}
		if err := s.carryOut(ctx, t.Plan, wanted); err != nil {
			return err
		}
		if t.restored != nil {
			err = t.restored.finish(ctx, s.store)
		}
		return errors.Join(err, s.store.Delete(ctx, cluster.KeysSecret(t.record.Name, nil)))
	})
}

// seed stores the keys, the rows, and what the record knows of the disks of those that are still the same machines.
func (t *Takeover) seed(ctx context.Context, s *session) error {
	keys := cluster.KeysSecret(t.record.Name, t.keys)
	if err := errors.Join(s.storeSecret(ctx, keys), s.importRows(ctx, t.Plan)); err != nil {
		return err
	}
	for _, n := range t.record.Nodes {
		stored := &tinkv1.Hardware{}
		stored.Namespace, stored.Name = stack.Namespace, n.Hardware.Name
		err := s.changeStatus(ctx, stored, func(fresh *tinkv1.Hardware) {
			if len(fresh.Status.Installs) == 0 && provider.TargetOf(fresh).MAC == provider.TargetOf(&n.Hardware).MAC {
				fresh.Status.Installs, fresh.Status.SSHHostKeys = n.Hardware.Status.Installs, n.Hardware.Status.SSHHostKeys
			}
		})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
