package cluster

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/backup"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
)

// encryptsSecrets is settled when the first control plane node is installed. API servers that
// were given a key one after another could not read each other's Secrets meanwhile.
func (p *Plan) encryptsSecrets(g *group) bool {
	switch takeover := p.consent.Takeover; {
	case !g.IsControlPlane:
		return false
	case p.hasEncryptionKey():
		return true
	case p.HasStarted(), takeover != nil && takeover.Data == "":
		return false
	}
	return !p.File.ControlPlane.BringsEncryption()
}

// hasEncryptionKey tells whether the cluster has Secrets that only Ingot's key opens.
func (p *Plan) hasEncryptionKey() bool {
	if p.HasStarted() {
		return nodesettings.EncryptsSecrets(p.controlPlane.Spec.KubeadmConfigSpec)
	}
	return p.consent.Takeover != nil && p.consent.Takeover.HasEncryptionKey
}

func (p *Plan) checkEncryption() finding.List {
	if plane := p.File.ControlPlane; plane.BringsEncryption() && p.hasEncryptionKey() {
		return finding.List{plane.EncryptionAt.Error("would take away the key with which the cluster's Secrets are encrypted",
			"delete it; only a new cluster can have an encryption of your own")}
	}
	return nil
}

// addEncryptionKey stores the one that came with a cluster that is taken over, and makes one only for a cluster that has had none.
func (r *round) addEncryptionKey(ctx context.Context, p *Plan, given backup.Keys) error {
	file := given[nodesettings.EncryptionEntry]
	switch {
	case (len(file) > 0) != p.hasEncryptionKey():
		return rejection{errors.New("the store has lost track of the key of the cluster's Secrets: apply this Ingot's CRDs, and run the command again")}
	case !p.groups[0].EncryptsSecrets:
		return nil
	case len(file) == 0:
		file = nodesettings.NewEncryptionFile()
	}
	secret := nodesettings.EncryptionSecret(r.Name, file)
	secret.Namespace = anywherev1.SystemNamespace
	return r.store.Create(ctx, secret)
}

// storedKeys fails without the key of the Secrets, since a backup that lacked it would pass for a good one.
func (s *State) storedKeys(ctx context.Context, store client.Reader) (backup.Keys, error) {
	keys, err := backup.StoredKeys(ctx, store, Key(s.Name))
	if err != nil || !nodesettings.EncryptsSecrets(s.controlPlane.Spec.KubeadmConfigSpec) {
		return keys, err
	}
	secret := nodesettings.EncryptionSecret(s.Name, nil)
	if err := store.Get(ctx, Key(secret.Name), secret); err != nil {
		return nil, fmt.Errorf("reading the key of the cluster's Secrets: %w; `ingot recover cluster` gets it back from a node", err)
	}
	keys[nodesettings.EncryptionEntry] = secret.Data[nodesettings.EncryptionEntry]
	return keys, nil
}
