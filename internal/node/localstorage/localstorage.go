// Package localstorage is a default StorageClass whose volumes are on the nodes' own disks. Once the scheduler has chosen a node
// for a claim, that node makes a filesystem of its size, and the control plane nodes, which alone may, make the PersistentVolume.
package localstorage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"

	"github.com/ingot/ingot/internal/node/warning"
)

const (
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

// Order asks the Keeper for the volumes that the node named self lacks, and tells their claims of its faults.
func Order(ctx context.Context, events typedcorev1.EventsGetter, root, self string, claims []*corev1.PersistentVolumeClaim) error {
	var all []error
	for _, claim := range claims {
		if nodeOf(claim) != self || !isPossible(claim) {
			continue
		}
		name := volumeName(claim)
		// A folder of an earlier release gets no size, since it may hold more than its claim.
		if !exists(filepath.Join(root, Folder, name)) {
			all = append(all, note(root, Sizes, name, strconv.FormatInt(claim.Spec.Resources.Requests.Storage().Value(), 10)))
		}
		if fault, err := os.ReadFile(filepath.Join(root, Folder, faultFolder, name)); err == nil {
			all = append(all, warning.Give(ctx, events, "PersistentVolumeClaim", claim, "VolumeFailed", self+": "+string(fault)))
		}
	}
	return errors.Join(all...)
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
