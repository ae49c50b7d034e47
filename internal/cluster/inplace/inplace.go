// Package inplace changes a running node: its settings, its certificates and its version of Kubernetes. It hands
// the node a job, which the node sees through by itself, or undoes. Ingot may stop meanwhile, and the node lose its power.
package inplace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/ingot/ingot/internal/base/redact"
	"github.com/ingot/ingot/internal/cluster/nodeshell"
	"github.com/ingot/ingot/internal/cluster/osimage"
)

const (
	pollInterval = 5 * time.Second
	// outagePatience is how long a job may cut the way to its node, by what it restarts, before the error is worth showing.
	outagePatience = 10 * time.Minute
	// BackupPath is where the first control plane node keeps the cluster as it was before its last upgrade.
	BackupPath = "/var/lib/ingot/before-upgrade.backup"
)

// startScript puts the job in place only once it is whole. The unit starts it again after a power cut.
const startScript = `umask 077
mkdir -p /var/lib/ingot
cd /var/lib/ingot
rm -rf change.partial
mkdir change.partial
tar -xzf - -C change.partial
umask 022
cat >/etc/systemd/system/ingot-change.service <<UNIT
[Unit]
Description=Change this node as Ingot has ordered
After=network-online.target kubelet.service
ConditionPathExists=!/var/lib/ingot/change/outcome

[Service]
Environment=PATH=$PATH HOME=/root
ExecStart=/bin/bash /var/lib/ingot/change/change.sh
UNIT
ln -sf ../ingot-change.service /etc/systemd/system/multi-user.target.wants/
sync
rm -rf change
mv change.partial change
sync
systemctl start ingot-change.service
`

// stateScript prints the id of the node's last job, and then its outcome or its step.
const stateScript = `cd /var/lib/ingot/change 2>/dev/null || exit 0
cat id
echo
if [ -e outcome ]; then
	cat outcome
else
	systemctl start ingot-change.service
	echo running
	cat step 2>/dev/null || true
fi
`

const keepBackupScript = `umask 077
gunzip >"$1.partial"
sync "$1.partial"
mv "$1.partial" "$1"
`

// Node is one of a cluster's.
type Node struct {
	Name           string
	Address        netip.Addr
	IsControlPlane bool
}

// Change is what one node is to become.
type Change struct {
	// ID tells this attempt from any other, so that one which the node has already is only followed.
	ID   string
	Node Node
	// Former is how the nodes of its group were set up until now, and Wanted how they are to be. Secrets have the files of that.
	Former, Wanted bootstrapv1.KubeadmConfigSpec
	Secrets        []*corev1.Secret

	FormerNameServers, NameServers []string
	FormerTaints, Taints           []corev1.Taint
	RenewsCertificates, UpdatesOS  bool
	// NodeProgram is the path of the ingot-node that the node is to get. It is empty if the node keeps what it has.
	NodeProgram string
	// SharedEndpoint is zero unless the node has held that address alone until now.
	SharedEndpoint netip.Addr

	// Layer is zero unless the node gets another version. The first control plane node does so only once
	// Backup is on its disk, and the Others have their layers, since kube-proxy then changes on them all.
	Layer  osimage.Ready
	Others []Upgrader
	Backup func(context.Context, io.Writer) error

	// Say tells what a node is doing.
	Say func(node, doing string)
}

// Failure is a change that has been given up.
type Failure struct {
	Node, Cause string
	// IsStuck says that the node could not be put back as it was either.
	IsStuck bool
}

func (f *Failure) Error() string {
	if f.IsStuck {
		return fmt.Sprintf("%s could not be changed, and is not healthy as it was either; /var/lib/ingot/change/log on it tells more:\n%s", f.Node, f.Cause)
	}
	return fmt.Sprintf("%s could not be changed, and runs as it did:\n%s", f.Node, f.Cause)
}

type run struct {
	Change
	cluster *nodeshell.Cluster
	// said is the last news, and faults counts the scripts that have failed.
	said   string
	faults int
	// seenAtWork is when the node last said that its job runs.
	seenAtWork time.Time
}

// Apply returns once the node has changed, or with a *Failure. It waits out a cluster that does not answer, until ctx ends.
func Apply(ctx context.Context, cluster *nodeshell.Cluster, c Change) error {
	r := &run{Change: c, cluster: cluster}
	var failure *Failure
	err := r.persist(ctx, func(ctx context.Context) (bool, error) {
		isDone, err := r.advance(ctx)
		if errors.As(err, &failure) {
			return true, nil
		}
		return isDone, err
	})
	if err != nil {
		return err
	}
	if failure == nil {
		return r.persist(ctx, r.finish)
	}
	if !failure.IsStuck {
		err = r.persist(ctx, func(ctx context.Context) (bool, error) { return true, r.leave(ctx) })
	}
	return errors.Join(failure, err)
}

func (r *run) persist(ctx context.Context, try wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		isDone, err := try(ctx)
		switch {
		case err == nil || ctx.Err() != nil:
		case time.Since(r.seenAtWork) < outagePatience:
			r.tell("waiting for the node to answer again")
		default:
			r.tell("waiting for the cluster: " + err.Error())
		}
		return isDone && err == nil, nil
	})
}

func (r *run) tell(doing string) {
	if doing != r.said && doing != "" {
		r.said = doing
		r.Say(r.Node.Name, doing)
	}
}

func (r *run) advance(ctx context.Context) (isDone bool, err error) {
	answer, err := r.cluster.Ask(ctx, r.Node.Name, stateScript)
	if err != nil {
		return false, err
	}
	id, answer, _ := strings.Cut(answer, "\n")
	state, detail, _ := strings.Cut(answer, "\n")
	detail = redact.Text(strings.TrimSpace(detail))
	switch {
	case state == "running":
		r.seenAtWork = time.Now()
		r.tell(detail)
		return false, nil
	case id != r.ID:
		return false, r.start(ctx)
	case state == "":
		return false, errors.New("the node's answer was cut short")
	case state != "done":
		return false, &Failure{Node: r.Node.Name, Cause: detail, IsStuck: state == "stuck"}
	}
	return true, nil
}

// start gives a script that fails a few tries, since a stream that breaks makes it fail too.
func (r *run) start(ctx context.Context) error {
	const tries = 3
	err := r.handOver(ctx)
	if fault, ok := errors.AsType[*nodeshell.ScriptError](err); ok {
		if r.faults++; r.faults == tries {
			return &Failure{Node: r.Node.Name, Cause: fault.Error()}
		}
	}
	return err
}

func (r *run) handOver(ctx context.Context) error {
	var configuration string
	if r.Node.IsControlPlane {
		stored, err := r.cluster.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "kubeadm-config", metav1.GetOptions{})
		if err != nil {
			return err
		}
		configuration = stored.Data[configurationKey]
	}
	j, err := r.job(configuration)
	if err != nil {
		return &Failure{Node: r.Node.Name, Cause: err.Error()}
	}
	packed, err := j.pack()
	if err != nil {
		return err
	}
	if r.Layer.Layer != "" {
		if err := r.prepareUpgrade(ctx); err != nil {
			return err
		}
	}
	if err := r.drainIfNeeded(ctx); err != nil {
		return err
	}
	return r.cluster.Run(ctx, r.Node.Name, nodeshell.Script{Text: startScript, Input: bytes.NewReader(packed)})
}

func (r *run) prepareUpgrade(ctx context.Context) error {
	if err := r.stage(ctx, slices.Concat([]Upgrader{{r.Node, r.Layer}}, r.Others)); err != nil {
		return err
	}
	if r.Backup == nil {
		return nil
	}
	r.tell("keeping a backup of the cluster in " + BackupPath)
	return r.send(ctx, r.Node.Name, keepBackupScript, []string{BackupPath}, func(w io.Writer) error { return r.Backup(ctx, w) })
}
