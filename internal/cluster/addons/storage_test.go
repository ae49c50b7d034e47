//go:build e2e

package addons

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/ingot/ingot/internal/lab/kubetest"
	"github.com/ingot/ingot/internal/lab/netnstest"
	"github.com/ingot/ingot/internal/node/localstorage"
)

const storageNode = `
apiVersion: v1
kind: Node
metadata: {name: %s, labels: {kubernetes.io/hostname: %[1]s}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      nodeSelector: {kubernetes.io/hostname: %[1]s}
      containers: [{name: main, image: absent, volumeMounts: [{name: data, mountPath: /data}]}]
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
---`

// oddClaims must get no volume, and must not hold up the others.
const oddClaims = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: block, annotations: {volume.kubernetes.io/selected-node: worker}}
spec: {volumeMode: Block, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: another-class, annotations: {volume.kubernetes.io/selected-node: worker}}
spec: {storageClassName: other, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: unused}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

func TestLocalStorageBindsAStatefulSetsClaims(t *testing.T) {
	server, s := kubetest.Start(t), newSite(t)
	server.Run("kube-scheduler")
	server.Run("kube-controller-manager", "--controllers=persistentvolume-binder,statefulset")
	s.write("objects.yaml", fmt.Sprintf(storageNode, "control")+fmt.Sprintf(storageNode, "worker")+oddClaims)
	set := s.mustFetch("addOns: {localStorage: true, install: [{manifest: objects.yaml}]}")
	must(t, Install(t.Context(), kubetest.Kubeconfig(kubetest.AdminToken), append(set.Storage, set.Own...), t.Logf))

	var spec bootstrapv1.KubeadmConfigSpec
	localstorage.Apply(&spec, "unused")
	script, err := base64.StdEncoding.DecodeString(spec.Files[0].Content)
	must(t, err)
	s.write("script", string(script))
	s.write("control/admin.conf", string(kubetest.Kubeconfig(kubetest.AdminToken)))
	s.write("worker/kubelet.conf", string(kubetest.Kubeconfig(kubetest.WorkerToken)))
	nodes, scripts := []string{"control", "worker"}, map[string]*netnstest.Process{}
	for _, name := range nodes {
		_, err := server.CoreV1().Nodes().PatchStatus(t.Context(), name, []byte(`{"status": {"allocatable": {"pods": "10"}}}`))
		must(t, err)
		// A PID namespace ends the script's children with it, as systemd does.
		scripts[name] = netnstest.Own(t).Start("unshare", "--pid", "--kill-child", "env", "HOME="+s.dir,
			"KUBERNETES_DIR="+s.dir+"/"+name, "VOLUMES_DIR="+s.dir+"/"+name+"/volumes", "sh", s.dir+"/script", name)
	}

	for _, name := range nodes {
		server.Await("the pod on "+name, func(ctx context.Context) bool {
			pod, err := server.CoreV1().Pods("default").Get(ctx, name+"-0", metav1.GetOptions{})
			return err == nil && pod.Spec.NodeName == name || !scripts["control"].Running()
		})
		claim, err := server.CoreV1().PersistentVolumeClaims("default").Get(t.Context(), "data-"+name+"-0", metav1.GetOptions{})
		must(t, err)
		volume, err := server.CoreV1().PersistentVolumes().Get(t.Context(), claim.Spec.VolumeName, metav1.GetOptions{})
		must(t, err)
		if volume.Status.Phase != corev1.VolumeBound || !strings.HasSuffix(volume.Spec.Local.Path, "/volumes/"+volume.Name) ||
			volume.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values[0] != name {
			t.Errorf("got %v", volume)
		}
		server.Await("the one folder on "+name+", for any user", func(context.Context) bool {
			entries, _ := os.ReadDir(s.dir + "/" + name + "/volumes")
			info, err := os.Stat(s.dir + "/" + name + "/volumes/" + volume.Name)
			return err == nil && info.Mode().Perm() == 0o777 && len(entries) == 1 || !scripts[name].Running()
		})
		if scripts[name].Await("default/block gets no volume"); !scripts[name].Running() {
			t.Errorf("the script on %s has ended", name)
		}
	}
	volumes, err := server.CoreV1().PersistentVolumes().List(t.Context(), metav1.ListOptions{})
	if must(t, err); len(volumes.Items) != len(nodes) {
		t.Errorf("got %v", volumes.Items)
	}
}
