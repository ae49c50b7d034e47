package backup

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

const (
	// FormatVersion is that of a backup, and of the Record that a cluster holds. Format 1 is read the same
	// way, but an Ingot that knows no other would pass over the key of the Secrets.
	FormatVersion = 2
	// recordSecret is in the cluster's kube-system, and has the Record under recordKey.
	recordSecret = "ingot-cluster"
	recordKey    = "record.json.gz"
	// maxKeptAttachments keeps that Secret within Kubernetes' limit.
	maxKeptAttachments = 600 << 10
	maxRecordBytes     = 1 << 30
)

// Record is what it takes to make a cluster's state again, but for its keys. It has no BMC's login.
type Record struct {
	FormatVersion int    `json:"formatVersion"`
	Name          string `json:"name"`
	// Documents and Attachments are its stored file.
	Documents   []clusterfile.Document `json:"documents"`
	Attachments []byte                 `json:"attachments,omitempty"`
	Nodes       []Node                 `json:"nodes"`
	// NodeService stands for the ingot-node that they all run, if they do.
	NodeService string `json:"nodeService,omitempty"`
	// IsHardened says that they all have the defaults which earlier releases did not give.
	IsHardened bool `json:"isHardened,omitempty"`
}

// Node is one of the cluster's machines.
type Node struct {
	Group    string          `json:"group"`
	Hardware tinkv1.Hardware `json:"hardware"`
}

// NodeOf leaves out the user data, which has keys, and all that holds only in one store.
func NodeOf(group string, stored *tinkv1.Hardware) Node {
	kept := tinkv1.Hardware{ObjectMeta: metav1.ObjectMeta{Name: stored.Name, Labels: maps.Clone(stored.Labels)}}
	delete(kept.Labels, tinkv1.OwnerNameLabel)
	delete(kept.Labels, tinkv1.OwnerNamespaceLabel)
	kept.Spec.Interfaces, kept.Spec.Disks = stored.Spec.Interfaces, stored.Spec.Disks
	kept.Spec.VolumeDisk = stored.Spec.VolumeDisk
	kept.Status.Installs, kept.Status.SSHHostKeys = stored.Status.Installs, stored.Status.SSHHostKeys
	return Node{group, kept}
}

// decode reads the format's version first, since another format may give the other fields other types.
func decode[T any](content io.Reader, into *T) error {
	text, err := io.ReadAll(io.LimitReader(content, maxRecordBytes))
	if err != nil {
		return err
	}
	var format struct{ FormatVersion int }
	if err := json.Unmarshal(text, &format); err != nil {
		return err
	}
	if format.FormatVersion < 1 || format.FormatVersion > FormatVersion {
		return &FormatError{format.FormatVersion}
	}
	return utiljson.Unmarshal(text, into)
}

// FormatError is about what a newer Ingot has written.
type FormatError struct{ Version int }

func (e *FormatError) Error() string {
	return fmt.Sprintf("it has format %d, and this Ingot reads formats 1 to %d: use a newer Ingot", e.Version, FormatVersion)
}

// Keep stores the Record in its own cluster. Attachments that do not fit are left out.
func (r Record) Keep(ctx context.Context, cluster typedcorev1.SecretsGetter) error {
	if len(r.Attachments) > maxKeptAttachments {
		r.Attachments = nil
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(compressor).Encode(r), compressor.Close()); err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: recordSecret}, Data: map[string][]byte{recordKey: packed.Bytes()}}
	_, err := cluster.Secrets(metav1.NamespaceSystem).Update(ctx, secret, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = cluster.Secrets(metav1.NamespaceSystem).Create(ctx, secret, metav1.CreateOptions{})
	}
	return err
}

// KeptRecord returns the zero value for a cluster that holds none.
func KeptRecord(ctx context.Context, cluster typedcorev1.SecretsGetter) (r Record, err error) {
	secret, err := cluster.Secrets(metav1.NamespaceSystem).Get(ctx, recordSecret, metav1.GetOptions{})
	if err != nil {
		return r, client.IgnoreNotFound(err)
	}
	content, err := gzip.NewReader(bytes.NewReader(secret.Data[recordKey]))
	if err == nil {
		err = decode(content, &r)
	}
	if err != nil {
		return r, fmt.Errorf("the cluster's Secret kube-system/%s: %w", recordSecret, err)
	}
	return r, nil
}

// GroupOf returns the worker group that a machine may be adopted into.
func (r Record) GroupOf(machine string) string {
	for _, n := range r.Nodes {
		if n.Hardware.Name == machine {
			return n.Group
		}
	}
	return anywherev1.AnyWorkers
}

func (r Record) attachments() (*clusterfile.Attachments, error) {
	attachments := &clusterfile.Attachments{}
	return attachments, attachments.Unpack(r.Attachments)
}

// File reads the cluster file, as `validate` would.
func (r Record) File() (*clusterfile.Cluster, finding.List) {
	attachments, err := r.attachments()
	if err != nil {
		return nil, finding.List{finding.Place{}.Error("the cluster's copy of its files cannot be read: "+err.Error(), "pass the cluster file with -f")}
	}
	// Whoever has changed the cluster's copy must not have this user's files read.
	attachments.CheckPath = func(string) error { return fs.ErrPermission }
	return clusterfile.ReadStored(r.Documents, attachments)
}

// FileText returns the cluster file for the user to go on with, with its secrets and without its comments.
func (r Record) FileText() ([]byte, error) {
	attachments, err := r.attachments()
	if err != nil {
		return nil, err
	}
	return clusterfile.Text(r.Documents, attachments)
}
