// Package localstorage is a default StorageClass whose volumes are folders on the nodes. Once the scheduler has chosen
// a node for a claim, that node makes a folder, and the control plane nodes, which alone may, make the PersistentVolume.
package localstorage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"

	"github.com/ingot/ingot/internal/node/warning"
)

const (
	// Folder holds a node's volumes.
	Folder    = "/var/lib/ingot-volumes"
	className = "local"
	// selectedNode is the scheduler's annotation of a claim.
	selectedNode = "volume.kubernetes.io/selected-node"
)

// Manifest is the StorageClass.
const Manifest = `apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: ` + className + `
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: ingot/local-storage
volumeBindingMode: WaitForFirstConsumer
reclaimPolicy: Retain
`

// nodeOf returns "" for a claim of another class, and for one whose pod has no node yet.
func nodeOf(claim *corev1.PersistentVolumeClaim) string {
	if ptr.Deref(claim.Spec.StorageClassName, "") != className {
		return ""
	}
	return claim.Annotations[selectedNode]
}

func isPossible(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.DataSourceRef == nil && claim.Spec.Selector == nil && ptr.Deref(claim.Spec.VolumeMode, "") != corev1.PersistentVolumeBlock
}

func volumeName(claim *corev1.PersistentVolumeClaim) string { return "pvc-" + string(claim.UID) }

// MakeFolders makes those of the node named self that it lacks.
func MakeFolders(root, self string, claims []*corev1.PersistentVolumeClaim) error {
	var faults []error
	for _, claim := range claims {
		if nodeOf(claim) == self && isPossible(claim) {
			faults = append(faults, makeFolder(filepath.Join(root, Folder), volumeName(claim)))
		}
	}
	return errors.Join(faults...)
}

// makeFolder lets any user of a pod write there. The folder above keeps the node's users out.
func makeFolder(parent, name string) error {
	path := filepath.Join(parent, name)
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// The kubelet must not find it before it has its mode.
	draft := filepath.Join(parent, ".new")
	if err := errors.Join(os.MkdirAll(draft, 0o700), os.Chmod(draft, 0o777), os.Rename(draft, path)); err != nil {
		return err
	}
	folder, err := os.Open(parent)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// MakeVolumes makes one for each claim that waits, and tells those that can get none why.
func MakeVolumes(ctx context.Context, cluster typedcorev1.CoreV1Interface, claims []*corev1.PersistentVolumeClaim) error {
	var faults []error
	for _, claim := range claims {
		var err error
		switch {
		case nodeOf(claim) == "" || claim.Spec.VolumeName != "":
		case isPossible(claim):
			_, err = cluster.PersistentVolumes().Create(ctx, volumeFor(claim), metav1.CreateOptions{})
		default:
			err = warning.Give(ctx, cluster, "PersistentVolumeClaim", claim, "ProvisioningFailed",
				"the StorageClass local gives no volume to a claim for a block device, or with a data source or a selector")
		}
		if err != nil && !apierrors.IsAlreadyExists(err) {
			faults = append(faults, fmt.Errorf("%s/%s: %w", claim.Namespace, claim.Name, err))
		}
	}
	return errors.Join(faults...)
}

func volumeFor(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	onNode := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{nodeOf(claim)}}
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: volumeName(claim)},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName:              className,
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimRetain,
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()},
			AccessModes:                   claim.Spec.AccessModes,
			ClaimRef:                      &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource:        corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: Folder + "/" + volumeName(claim)}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onNode}}},
			}},
		},
	}
}
