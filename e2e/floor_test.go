//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/ingot/ingot/internal/cluster/addons"
	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
	"github.com/ingot/ingot/internal/node/localstorage"
)

// floor is a disk that holds the image and a seed, and has never been started. Ingot only makes it.
type floor struct{ disk, kubeconfig string }

// newTimedSite has the cluster that both the command and the floor make.
func newTimedSite(b *testing.B, image string) site {
	s := newSite(b, lab.Spec{Machines: []lab.Machine{{}}}, image)
	s.edit(labcluster.ClusterFile, "  clusterNetwork:", "  addOns: {localStorage: true}\n  clusterNetwork:")
	return s
}

func newFloor(b *testing.B) floor {
	maker := newTimedSite(b, nodeImage(b))
	create := maker.netboot()
	create.await(saysInstalled, clusterLimit)
	maker.powerOff()
	kubeconfig := mustRun(b, maker.store("get", "secret", labcluster.Name+"-kubeconfig", "-o", "go-template={{ .data.value | base64decode }}"))
	create.interrupt()
	disk := maker.DiskPath(node, 0)
	// Ingot's own first-boot service would slow the floor.
	const link = "/etc/systemd/system/multi-user.target.wants/ingot-first-boot.service"
	wantAll(b, mustRun(b, exec.Command("debugfs", "-R", "stat "+link, rootOf(b, disk))), "Type: symlink")
	mustRun(b, exec.Command("debugfs", "-w", "-R", "rm "+link, rootOf(b, disk)))
	return floor{disk, kubeconfig}
}

// time boots a copy of the disk on a machine that does not netboot, until the command would have ended.
func (f floor) time(b *testing.B) time.Duration {
	disk := filepath.Join(b.TempDir(), "disk")
	mustRun(b, exec.Command("cp", "--sparse=always", f.disk, disk))
	s := newSite(b, lab.Spec{Machines: []lab.Machine{{DiskOnly: true, Disks: []lab.Disk{{File: disk}}}}}, nodeImage(b))
	defer s.powerOff()
	writeFile(b, filepath.Join(s.Dir(), "lab/lab-eks-a-cluster.kubeconfig"), f.kubeconfig)
	path := orFatal(labcluster.WriteKubeconfig(b.Context(), s.Lab))(b)

	begun := time.Now()
	s.powerOn()
	s.awaitKubeadm(path)
	apply := exec.Command("kubectl", "--kubeconfig", path, "create", "--validate=false", "-f", "-")
	apply.Stdin = strings.NewReader(localstorage.Manifest)
	mustRun(b, apply)
	needs := addons.Needs{DNS: true, LocalStorage: true}
	if err := addons.AwaitUsable(b.Context(), orFatal(os.ReadFile(path))(b), needs, func(string, ...any) {}); err != nil {
		b.Fatal(err)
	}
	return time.Since(begun)
}

// awaitKubeadm waits for a Ready node and the Service of DNS. Without that Service, DNS would not be waited for.
func (s site) awaitKubeadm(kubeconfig string) {
	config := orFatal(clientcmd.BuildConfigFromFlags("", kubeconfig))(s.t)
	config.Timeout = 3 * time.Second
	ctx, core := s.t.Context(), typedcorev1.NewForConfigOrDie(config)
	isReady := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	for begun := time.Now(); time.Since(begun) < clusterLimit; time.Sleep(time.Second) {
		// Errors are the rule until it is up.
		if _, err := core.Services(metav1.NamespaceSystem).Get(ctx, "kube-dns", metav1.GetOptions{}); err == nil {
			if found, _ := core.Nodes().Get(ctx, node, metav1.GetOptions{}); slices.ContainsFunc(found.Status.Conditions, isReady) {
				return
			}
		}
		// Nothing else would tell that kubeadm has been cut short.
		if console, _ := os.ReadFile(s.ConsoleLog(node)); strings.Contains(string(console), "Kernel panic") {
			s.t.Fatalf("the floor's kernel has crashed:\n%s", console)
		}
	}
	s.t.Fatal("the floor's node did not become Ready")
}
