package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/cluster/backup"
	"github.com/ingot/ingot/internal/cluster/render"
)

// Record returns what another store would need to take the cluster over.
func (s *State) Record() backup.Record {
	record := backup.Record{FormatVersion: backup.FormatVersion, Name: s.Name, Documents: s.Documents, Attachments: s.attachments}
	record.NodeService, record.IsHardened = s.commonService(), s.isHardened()
	for _, g := range s.groups() {
		for _, n := range filter(g.nodes, (*Node).Joined) {
			record.Nodes = append(record.Nodes, backup.NodeOf(g.name, &n.Hardware))
		}
	}
	return record
}

// BackupSource returns the cluster as it is to be saved, with no volumes.
func (s *State) BackupSource(ctx context.Context, store client.Reader) (backup.Source, error) {
	if s.LacksFile() {
		return backup.Source{}, errors.New(lacksFile)
	}
	keys, err := s.storedKeys(ctx, store)
	head := backup.Head{Record: s.Record(), Created: time.Now(), KubernetesVersion: s.KubernetesVersion(), Keys: keys}
	if err != nil || s.isCarriedOut() {
		return backup.Source{Head: head, Cluster: s.Workload.Shell}, err
	}
	// The stored file is one that the cluster has yet to become. Its own copy is of what was last carried out.
	kept, err := backup.KeptRecord(ctx, s.Workload.core)
	if len(kept.Documents) > 0 {
		head.Documents = kept.Documents
	} else if running, err := version.ParseMajorMinor(head.KubernetesVersion); err == nil {
		// A cluster of the first release has none before its first change.
		head.Documents = slices.Clone(head.Documents)
		head.Documents[0].Spec = maps.Clone(head.Documents[0].Spec)
		head.Documents[0].Spec[render.VersionSetting] = running.String()
	}
	if len(kept.Attachments) > 0 {
		head.Attachments = kept.Attachments
	}
	return backup.Source{Head: head, Cluster: s.Workload.Shell}, err
}

// keepRecord has the cluster hold a copy of what the store knows of it, so that a lost store loses nothing.
func (r *round) keepRecord(ctx context.Context) error {
	record := r.Record()
	digest := render.Digest(record)
	if r.plan == nil || r.Workload == nil || digest == r.keptRecord {
		return nil
	}
	if err := record.Keep(ctx, r.Workload.core); err != nil {
		return err
	}
	r.keptRecord = digest
	return nil
}

// KeysSecret returns the Secret in which a command hands the controller the keys of a cluster that is taken over.
func KeysSecret(cluster string, keys backup.Keys) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: anywherev1.SystemNamespace, Name: cluster + ".keys"}, Data: keys}
}

// addKeys keeps Cluster API from making new ones for a cluster that is taken over.
func (r *round) addKeys(ctx context.Context, p *Plan) error {
	if p.consent.Takeover == nil {
		return r.addEncryptionKey(ctx, p, nil)
	}
	given := KeysSecret(r.Name, nil)
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(given), given); err != nil {
		return err
	}
	for _, secret := range backup.Keys(given.Data).Secrets(Key(r.Name)) {
		if err := r.add(ctx, secret); err != nil {
			return err
		}
	}
	return r.addEncryptionKey(ctx, p, given.Data)
}

// TakeOver is for a command that brings a cluster into this store. It comes after Ask. The
// cluster gets these nodes as they are, each into the group that is named, and no other machine unasked.
func (p *Plan) TakeOver(takeover anywherev1.Takeover, groupsOfNodes map[string]string, erased []string) {
	p.consent.Takeover, p.consent.Withdrawn = &takeover, true
	for name, group := range groupsOfNodes {
		target, _ := p.targetOf(p.machineNamed(name))
		p.consent.Grants = append(p.consent.Grants, anywherev1.Grant{Target: target, AdoptInto: group})
	}
	for _, name := range erased {
		target, _ := p.targetOf(p.machineNamed(name))
		p.consent.Grants = withGrant(p.consent.Grants, anywherev1.Grant{Target: target, Erase: true})
	}
	p.groups[0].Data = takeover.Data
}

// Consent returns what a yes to the whole plan stores.
func (p *Plan) Consent() anywherev1.Consent {
	return anywherev1.Consent{Grants: p.Grants(), Requested: true, Withdrawn: p.consent.Withdrawn, Takeover: p.consent.Takeover}
}
