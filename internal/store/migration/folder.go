package migration

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
)

const (
	// expiryNotePrefix starts the name of a file that has a cluster's name after it.
	expiryNotePrefix = "certificates-expire."
	// namespaceFinalizer is what the embedded store of format 1 held a namespace by.
	namespaceFinalizer = "ingot/namespace-contents"
)

// RunInFolder is Run for the embedded store in dir, which also has files of format 1.
func RunInFolder(ctx context.Context, store client.Client, dir string) error {
	var namespaces corev1.NamespaceList
	var clusters anywherev1.ClusterList
	if err := cmp.Or(Run(ctx, store), store.List(ctx, &namespaces), store.List(ctx, &clusters)); err != nil {
		return err
	}
	for i := range namespaces.Items {
		namespace := &namespaces.Items[i]
		// The store puts its present finalizer in that one's place.
		if err := remove(ctx, store, namespace, func() { controllerutil.RemoveFinalizer(namespace, namespaceFinalizer) }); err != nil {
			return err
		}
	}
	for i := range clusters.Items {
		cluster := &clusters.Items[i]
		path := filepath.Join(dir, expiryNotePrefix+cluster.Name)
		note, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		cluster.Status.CertificatesExpire = parseTime(string(note))
		if err == nil {
			err = store.Status().Update(ctx, cluster)
		}
		if err == nil {
			err = os.Remove(path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
