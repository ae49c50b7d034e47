package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/render"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

const (
	// partBytes keeps a Secret with a part of the attachments within the annotation into which `kubectl apply` copies it.
	partBytes = 180 << 10
	// Each such Secret has its part under partKey, and all but the last have moreKey.
	partKey = "part"
	moreKey = "more"
)

// ObjectOf returns a document as an object of the store.
func ObjectOf(d clusterfile.Document, namespace string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: clusterfile.Values{"spec": d.Spec}}
	object.SetGroupVersionKind(anywherev1.GroupVersion.WithKind(d.Kind))
	object.SetNamespace(namespace)
	object.SetName(d.Name)
	return object
}

// ReadDocuments returns the spec of a Cluster, and then those of the configs to which it refers, with the sum of their
// generations. A config that is missing is left to the reader of the file to report.
func ReadDocuments(ctx context.Context, store client.Reader, cluster *anywherev1.Cluster) ([]clusterfile.Document, int64, error) {
	documents := []clusterfile.Document{{Reference: clusterfile.Reference{Kind: "Cluster", Name: cluster.Name}}}
	// A Cluster may have no spec at all, which the reader reports too.
	_ = utiljson.Unmarshal(cluster.Spec.Raw, &documents[0].Spec)
	var generations int64
	asked := sets.New[clusterfile.Reference]()
	for i := 0; i < len(documents); i++ {
		for _, reference := range documents[i].References() {
			if asked.Has(reference) || validation.IsDNS1123Subdomain(reference.Name) != nil {
				continue
			}
			asked.Insert(reference)
			object := ObjectOf(clusterfile.Document{Reference: reference}, cluster.Namespace)
			err := store.Get(ctx, client.ObjectKeyFromObject(object), object)
			if apierrors.IsNotFound(err) {
				continue
			}
			if err != nil {
				return nil, 0, err
			}
			spec, _ := object.Object["spec"].(clusterfile.Values)
			documents = append(documents, clusterfile.Document{Reference: reference, Spec: spec})
			generations += object.GetGeneration()
		}
	}
	return documents, generations, nil
}

func attachmentsPart(cluster string, number int) *corev1.Secret {
	name := fmt.Sprintf("%s.attachments-%d", cluster, number)
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: anywherev1.SystemNamespace, Name: name}}
}

// AttachmentSecrets returns the Secrets that hold what the file refers to.
func AttachmentSecrets(file *clusterfile.Cluster) (secrets []*corev1.Secret, err error) {
	packed, err := file.Attachments.Pack()
	for part := range slices.Chunk(packed, partBytes) {
		secret := attachmentsPart(file.Name, len(secrets))
		secret.Data = map[string][]byte{partKey: part, moreKey: []byte("true")}
		secrets = append(secrets, secret)
	}
	if len(secrets) > 0 {
		delete(secrets[len(secrets)-1].Data, moreKey)
	}
	return secrets, err
}

// DeleteAttachments deletes a cluster's Secrets of attachments, from that number on.
func DeleteAttachments(ctx context.Context, store client.Client, cluster string, from int) error {
	for number := from; ; number++ {
		if err := store.Delete(ctx, attachmentsPart(cluster, number)); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
}

func (s *State) readAttachments(ctx context.Context, store client.Reader) error {
	for number, more := 0, len(s.Documents) > 0; more; number++ {
		secret := attachmentsPart(s.Name, number)
		if err := store.Get(ctx, client.ObjectKeyFromObject(secret), secret); err != nil {
			return client.IgnoreNotFound(err)
		}
		s.attachments = append(s.attachments, secret.Data[partKey]...)
		// A digest of the content would let a password be guessed.
		s.attachmentsVersion = render.Digest(s.attachmentsVersion + secret.ResourceVersion)
		more = len(secret.Data[moreKey]) > 0
	}
	return nil
}

// ReadFile reads the stored cluster as `validate` reads its file. checkPath may refuse a file of this host.
func (s *State) ReadFile(checkPath func(string) error) (*clusterfile.Cluster, finding.List) {
	attachments := &clusterfile.Attachments{CheckPath: checkPath}
	if err := attachments.Unpack(s.attachments); err != nil {
		at := finding.Place{File: "Secret " + attachmentsPart(s.Name, 0).Name}
		return nil, finding.List{at.Error("cannot be read with its other parts: "+err.Error(), "apply them all, or delete it")}
	}
	return clusterfile.ReadStored(s.Documents, attachments)
}

// IsApplied tells whether `kubectl apply` or a GitOps tool has said something of the object that mentions text.
// Such a tool says it again at its next run.
func IsApplied(object metav1.Object, text string) bool {
	isApply := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply && entry.FieldsV1 != nil &&
			strings.Contains(string(entry.FieldsV1.GetRawBytes()), text)
	}
	return strings.Contains(object.GetAnnotations()[corev1.LastAppliedConfigAnnotation], text) ||
		slices.ContainsFunc(object.GetManagedFields(), isApply)
}
