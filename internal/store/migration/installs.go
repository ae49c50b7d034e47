package migration

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// Format 1 has a Hardware's installs in these annotations.
const (
	// installsAnnotation lists the ids of the finished installs, oldest first.
	installsAnnotation = "ingot/installs"
	// erasedDiskAnnotation lists NAME=DRIVE for each kernel name that an image was written to.
	erasedDiskAnnotation = "ingot/erased-disk"
)

var erasedDiskEntry = regexp.MustCompile(`([^\s=]+)\s*=(\S+)`)

// installsOf returns what this store has had written to the machine's disks, oldest first. That includes what an
// earlier release noted in annotations. Such an install has no Cluster, and may lack its ID or its disk.
//
// Read the Hardware from the store itself: a cache drops the managedFields, which can show that a note is a copy.
func installsOf(h *tinkv1.Hardware) []tinkv1.Install {
	noted := slices.DeleteFunc(notedInstalls(h), func(old tinkv1.Install) bool {
		return slices.ContainsFunc(h.Status.Installs, func(moved tinkv1.Install) bool {
			return moved.ID == old.ID && moved.Drive == old.Drive
		})
	})
	return append(noted, h.Status.Installs...)
}

// notedInstalls reads the annotations, which do not say which install is on which drive.
// All are taken to be on the Hardware's first disk, if an image was ever written there.
func notedInstalls(h *tinkv1.Hardware) []tinkv1.Install {
	ids := strings.Fields(ownAnnotation(h, installsAnnotation))
	var installs []tinkv1.Install
	var firstDisk tinkv1.Install
	for _, entry := range erasedDiskEntry.FindAllStringSubmatch(ownAnnotation(h, erasedDiskAnnotation), -1) {
		written := tinkv1.Install{Device: entry[1], Drive: entry[2]}
		if len(ids) > 0 && len(h.Spec.Disks) > 0 && h.Spec.Disks[0].Device == written.Device {
			firstDisk = written
		} else {
			installs = append(installs, written)
		}
	}
	for _, id := range ids {
		installs = append(installs, tinkv1.Install{ID: id, Device: firstDisk.Device, Drive: firstDisk.Drive, Finished: true})
	}
	return installs
}

// ownAnnotation returns an annotation's value, less what came with a copy of the object from another store.
func ownAnnotation(h *tinkv1.Hardware, key string) string {
	if h.Annotations[key] == "" || setByAnotherProgram(h, key) {
		return ""
	}
	var applied metav1.PartialObjectMetadata
	// Hardware that kubectl did not apply has no such annotation.
	_ = json.Unmarshal([]byte(h.Annotations[corev1.LastAppliedConfigAnnotation]), &applied)
	if applied.UID == h.UID {
		return h.Annotations[key]
	}
	copied := strings.Fields(applied.Annotations[key])
	own := slices.DeleteFunc(strings.Fields(h.Annotations[key]), func(word string) bool {
		return slices.Contains(copied, word)
	})
	return strings.Join(own, " ")
}

// setByAnotherProgram tells whether the managedFields name an annotation's writers, and Ingot in this store is not one.
func setByAnotherProgram(h *tinkv1.Hardware, key string) bool {
	named := false
	for _, entry := range h.ManagedFields {
		if entry.FieldsV1 == nil || !bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+key+`"`)) {
			continue
		}
		named = true
		// The embedded store keeps no managedFields until the first server-side apply, which gives the rest this name.
		isIngot := strings.HasPrefix(entry.Manager, "ingot") || entry.Manager == "before-first-apply"
		if isIngot && !entry.Time.Before(&h.CreationTimestamp) {
			return false
		}
	}
	return named
}
