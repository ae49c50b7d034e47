package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/cluster/inplace"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/cluster/render"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/store/inventory"
)

// renewalNotice is how long before the certificates expire a server renews them.
const renewalNotice = 60 * 24 * time.Hour

// recordNodes gives each machine that is new a record of what its group installs now.
func (r *round) recordNodes() {
	records := map[string]anywherev1.NodeRecord{}
	for _, g := range r.groups() {
		for _, n := range filter(g.nodes, func(n *Node) bool { return !n.Leaving() }) {
			record, isKnown := r.status.Nodes[n.Owner.Name]
			if !isKnown {
				record.Settings, record.KubernetesVersion = digestInPlace(g.template.Spec.Origin.Settings), n.Owner.Spec.Version
				record.Service = r.firstService(g, n)
			}
			record.SharesEndpoint = record.SharesEndpoint || nodesettings.HolderOf(g.config) != ""
			if !n.Joined() {
				// An update is for the nodes that there were when it was asked for.
				record.OSPackages = r.Choices().OSPackages
			}
			if record.NameServers == nil || !n.Installed() {
				record.NameServers = n.nameServers()
			}
			records[n.Owner.Name] = record
		}
	}
	r.status.Nodes = records
}

// digestInPlace leaves out the image, which a node keeps.
func digestInPlace(settings map[string]string) string {
	settings = maps.Clone(settings)
	delete(settings, render.ImageSetting)
	return render.Digest(settings)
}

// wantedRecord is a node's record once it is as the file says.
func (g *group) wantedRecord(n *Node) anywherev1.NodeRecord {
	return anywherev1.NodeRecord{
		Settings: digestInPlace(g.Origin.Settings), KubernetesVersion: g.wantedVersion(), NameServers: n.nameServers(), Taints: g.Taints,
		SharesEndpoint: g.Holder != "", OSPackages: g.osPackages, Service: g.service,
	}
}

func (g *group) wantedVersion() string {
	return cmp.Or(g.image.layer.Manifest.KubernetesVersion, g.stored.version)
}

// dueNodes returns those that are to be changed in place. One that has yet to join comes later.
func (r *round) dueNodes(g *group) []*Node {
	return filter(g.stored.nodes, func(n *Node) bool {
		has, isKnown := r.status.Nodes[n.Owner.Name]
		if !isKnown || !g.keeps(n) || !r.hasFinishedJoining(n) {
			return false
		}
		wanted := g.wantedRecord(n)
		isOther := has.Settings != wanted.Settings || has.KubernetesVersion != wanted.KubernetesVersion
		isOther = isOther || wanted.SharesEndpoint && !has.SharesEndpoint || g.updatesOS(has)
		// A cluster that is being recovered may have a node that is down.
		isOther = isOther || has.Service != wanted.Service && r.status.Consent.Takeover == nil
		return has.Change != nil || isOther || !slices.Equal(has.NameServers, wanted.NameServers) || r.renews(n)
	})
}

func (g *group) updatesOS(has anywherev1.NodeRecord) bool {
	return g.changesInPlace && g.osPackages != "" && g.osPackages != has.OSPackages
}

// keeps tells whether the node stays, and so gets the group's changes in place.
func (g *group) keeps(n *Node) bool {
	return g.changesInPlace && len(g.changed) == 0 && !g.stored.isToGo(n) && !slices.Contains(g.leavers, n)
}

// hasFinishedJoining also holds for a node whose first boot ended while no Ingot listened.
func (r *round) hasFinishedJoining(n *Node) bool {
	m := r.machines[n.Owner.UID]
	return n.Joined() && (!n.firstBootRuns() || m != nil && m.isSettled)
}

// isJoining tells whether a machine is on its way with the group's old settings. One that has failed is installed with the new.
func (r *round) isJoining(g *group) bool {
	return slices.ContainsFunc(g.stored.nodes, func(n *Node) bool {
		return g.keeps(n) && n.Chosen() && !r.hasFinishedJoining(n) && installFailure(n, false) == nil && !r.lacksPermit(n)
	})
}

// renews is left to a server, since a command that has restarted the control plane unasked would surprise its user.
func (r *round) renews(n *Node) bool {
	expiry := r.expiries[n.Owner.UID]
	return r.RenewsCertificates && !expiry.IsZero() && time.Until(expiry) < renewalNotice
}

// changeInPlace takes the control plane first, and one node at a time. It returns the zero standing once all are done.
func (r *round) changeInPlace(ctx context.Context, p *Plan) (standing, error) {
	for _, g := range p.groups {
		if due := r.dueNodes(g); len(due) > 0 {
			return r.changeNextNode(ctx, p, g, due)
		}
		if len(g.changedInPlace) == 0 && !g.stored.isHeld() {
			continue
		}
		r.next = min(r.next, busyInterval)
		switch why, isPaused := g.stored.object.GetAnnotations()[clusterv1.PausedAnnotation]; {
		case isPaused && why != changedInPlace && why != waitsForApproval:
			return standing{reason: anywherev1.ReasonPaused, message: "Cluster API's object for " + g.Name + " is paused"}, nil
		case why != changedInPlace && r.isJoining(g):
			return inProgress("waiting for a node of " + g.Name + " to join, to change it too"), nil
		}
		return inProgress("telling Cluster API of the change to " + g.Name), r.settle(ctx, p, g)
	}
	r.changing.stop()
	return standing{}, nil
}

func (r *round) changeNextNode(ctx context.Context, p *Plan, g *group, due []*Node) (standing, error) {
	next := slices.IndexFunc(due, func(n *Node) bool { return r.status.Nodes[n.Owner.Name].Change != nil })
	if next < 0 {
		live, _ := p.LiveNodes(ctx)
		next = slices.IndexFunc(due, func(n *Node) bool {
			has := r.status.Nodes[n.Owner.Name]
			stopsEtcd := g.IsControlPlane && (g.updatesOS(has) || has.KubernetesVersion != g.wantedVersion() || r.renews(n))
			return n.isReadyIn(live) && (!stopsEtcd || len(g.stored.nodes) == 1 || g.hasMajorityWithout(n, live))
		})
	}
	if next < 0 {
		r.next = min(r.next, 5*busyInterval)
		return inProgress("waiting for " + hostnames(g.stored.nodes) + " to be Ready, to change " + hostnames(due) + " in place"), nil
	}
	n := due[next]
	record, wanted := r.status.Nodes[n.Owner.Name], g.wantedRecord(n)
	// The attempt is stored before the node hears of it, so that any later Ingot follows the same one.
	if attempt := record.Change; attempt == nil || attempt.To != render.Digest(wanted) || attempt.Failure != "" && p.consent.Requested {
		if attempt != nil && attempt.Failure == "" {
			// The node may have finished the other attempt by itself.
			record.Service = ""
		}
		record.Change = &anywherev1.NodeChange{ID: string(uuid.NewUUID()), To: render.Digest(wanted)}
		r.status.Nodes[n.Owner.Name] = record
		if err := r.save(ctx); err != nil {
			return standing{}, err
		}
	}
	if record.Change.Failure != "" {
		return failed(machineInvalid, record.Change.Failure+"\nMend the file, or put it back. `ingot upgrade cluster` tries again"), nil
	}
	change, err := r.changeOf(p, g, n)
	if err != nil {
		return standing{}, err
	}
	shell := r.Workload.Shell
	result, isDone := r.changing.poll(r, fmt.Sprint(change.ID, len(change.Others)), func(ctx context.Context) (outcome, bool) {
		err := inplace.Apply(ctx, shell, change)
		return outcome{err}, false
	})
	if failure, hasFailed := errors.AsType[*inplace.Failure](result.err); hasFailed {
		record.Change.Failure, r.next = clip(failure.Error()), shortestPause
		r.Events.Record(n.event(timeline.Ready, timeline.Warning, "the change in place has failed"))
	} else if isDone && result.err == nil {
		r.status.Nodes[n.Owner.Name], r.next = wanted, shortestPause
		r.forgetExpiries()
		r.Events.Record(n.event(timeline.Ready, timeline.Reached, "changed in place, and Ready on "+wanted.KubernetesVersion))
	}
	return inProgress("changing " + n.Hardware.Name + " in place"), nil
}

func (r *round) changeOf(p *Plan, g *group, n *Node) (inplace.Change, error) {
	objects, err := g.asChanged().Objects(p.File)
	if err != nil {
		return inplace.Change{}, rejection{err}
	}
	record, events := r.status.Nodes[n.Owner.Name], r.Events
	change := inplace.Change{
		ID: record.Change.ID, Node: n.inPlace(),
		Former: g.stored.config, Wanted: objects.Config, Secrets: objects.Secrets,
		FormerNameServers: record.NameServers, NameServers: n.nameServers(), RenewsCertificates: r.renews(n),
		UpdatesOS: g.updatesOS(record),
		Say: func(node, doing string) {
			events.Record(timeline.Event{Machine: node, Stage: timeline.Ready, Kind: timeline.Progress, Detail: doing})
		},
	}
	if record.Service != g.service && g.service != "" {
		if change.NodeProgram, err = r.Sources.NodeProgram(g.nodesArch()); err != nil {
			return change, rejection{err}
		}
	}
	if g.Holder != "" && !record.SharesEndpoint {
		change.SharedEndpoint = p.File.ControlPlane.Endpoint
	}
	// A control plane that was made with no workers takes pods for good, unless the file gives it taints.
	if g.Taints != nil || record.Taints != nil || g.stored.template.Spec.Origin.Settings[render.TaintsSetting] != "" {
		change.FormerTaints, change.Taints = append(g.taintsOf(g.stored.config), record.Taints...), g.taintsOf(objects.Config)
	}
	if record.KubernetesVersion == g.wantedVersion() {
		return change, nil
	}
	if change.Layer = g.image.layer; change.Layer.Layer == "" {
		const text = "%s runs %s, and its group %s: go on with the upgrade, or have it installed again"
		return change, rejection{fmt.Errorf(text, n.Hardware.Name, record.KubernetesVersion, g.wantedVersion())}
	}
	hasBegun := func(other *Node) bool { return r.status.Nodes[other.Owner.Name].KubernetesVersion == g.wantedVersion() }
	if !g.IsControlPlane || slices.ContainsFunc(g.stored.nodes, hasBegun) {
		return change, nil
	}
	for _, others := range p.groups {
		for _, other := range r.dueNodes(others) {
			if other != n && others.image.layer.Layer != "" {
				change.Others = append(change.Others, inplace.Upgrader{Node: other.inPlace(), Layer: others.image.layer})
			}
		}
	}
	state, store, dir := *r.State, r.live, r.Sources.CacheDir
	state.Object = *r.Object.DeepCopy()
	change.Backup = func(ctx context.Context, w io.Writer) error {
		source, err := state.BackupSource(ctx, store)
		if err := errors.Join(err, os.MkdirAll(dir, 0o755)); err != nil {
			return err
		}
		source.TempDir = dir
		return source.Write(ctx, w)
	}
	return change, nil
}

// taintsOf returns those with which a configuration has a node register.
func (g *group) taintsOf(config bootstrapv1.KubeadmConfigSpec) []corev1.Taint {
	var usual []corev1.Taint
	if g.IsControlPlane {
		usual = []corev1.Taint{{Key: ControlPlaneLabel, Effect: corev1.TaintEffectNoSchedule}}
	}
	return slices.Clone(ptr.Deref(config.JoinConfiguration.NodeRegistration.Taints, usual))
}

// asChanged returns the group as it is rendered for a change in place.
func (g *group) asChanged() render.Group {
	changed := g.Group
	changed.Image = render.ImageOf(g.stored.config, g.stored.version, g.stored.template.Spec.Template.Spec.TemplateOverride)
	changed.Image.Source = cmp.Or(g.OSImageURL, changed.Image.Source)
	if upgrade := g.image.layer; upgrade.Layer != "" {
		image := &changed.Image
		image.ReplacesKubernetes = image.ReplacesKubernetes || image.Layer == ""
		upgrade.Manifest.ControlPlaneTimeoutSeconds = max(upgrade.Manifest.ControlPlaneTimeoutSeconds, image.Manifest.ControlPlaneTimeoutSeconds)
		image.Layer, image.Manifest = upgrade.Layer, upgrade.Manifest
	}
	if g.image.isOther {
		changed.Image.Source, changed.Image.Layer, changed.Image.ReplacesKubernetes = g.Image.Source, g.Image.Layer, g.Image.ReplacesKubernetes
	}
	return changed
}

func (n *Node) inPlace() inplace.Node {
	return inplace.Node{Name: cmp.Or(n.Owner.Status.NodeRef.Name, n.Hardware.Name), Address: n.Address(), IsControlPlane: n.IsControlPlane()}
}

func (n *Node) nameServers() []string {
	machine, _ := inventory.MachineOf(&n.Hardware)
	return textsOf(machine.Nameservers)
}

func textsOf(addresses []netip.Addr) (texts []string) {
	for _, address := range addresses {
		texts = append(texts, address.String())
	}
	return texts
}

// isChanging goes by the status as it was last stored.
func (s *State) isChanging(n *Node) bool {
	change := s.Object.Status.Nodes[n.Owner.Name].Change
	return change != nil && change.Failure == ""
}

// IsChangingInPlace tells whether a node has a change under way.
func (s *State) IsChangingInPlace() bool { return slices.ContainsFunc(s.Nodes, s.isChanging) }
