package provider_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/lab/kubetest"
	"github.com/ingot/ingot/internal/lab/netnstest"
	"github.com/ingot/ingot/internal/machine/bmc"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/machine/timeline"
)

func TestMain(m *testing.M) { netnstest.Main(m) }

const (
	bootID     = "the-first-boot"
	proxyImage = "registry.example/kube-proxy:v1"
	joinSecret = "0123456789abcdef"
)

// warnings has the last one of each machine, by its name.
var warnings sync.Map

func recordWarning(event timeline.Event) { warnings.Store(event.Machine, event.Detail) }

// The cases share one real API server as their cluster, and the test plays the kubelets.
func TestRelease(t *testing.T) {
	store, cluster := startSeveral(t, 1), kubetest.Start(t, "--allow-privileged")
	for name, test := range map[string]func(*site, *kubetest.Server){
		"a worker loses its credentials before its power": losesCredentials,
		"a worker without a BMC loses them too":           losesCredentialsWithoutBMC,
		"the pod harms no later boot":                     sparesLaterBoot,
		"a dead worker is barred until it is reinstalled": releasesDeadWorker,
		"a cluster that is being deleted is not called":   sparesDeletedCluster,
		"a machine that allows no Workflow stays on":      sparesForbiddenMachine,
		"HookOS is not asked to shut down":                cutsHookOS,
		"a collected copy leaves its node alone":          ignoresCollectedCopy,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newSite(t, store), cluster)
		})
	}
}

// worker is an installed machine, and its node in the cluster.
type worker struct {
	*site
	api      *kubetest.Server
	machine  *infrav1.TinkerbellMachine
	hardware *tinkv1.Hardware
	// token is the name of its bootstrap token's Secret.
	token string
}

func (s *site) giveBMC(machine *infrav1.TinkerbellMachine, hardware *tinkv1.Hardware) {
	s.patch(machine, `{"spec": {"bootOptions": {"bootMode": "netboot"}}}`)
	s.patch(hardware, `{"spec": {"bmcRef": {"kind": "Machine", "name": "bmc"}}}`)
}

func (s *site) worker(api *kubetest.Server, name string, ready corev1.ConditionStatus) *worker {
	ctx, tokenID := s.Context(), "t"+strings.TrimPrefix(s.namespace, "site-")
	s.create(&corev1.Secret{ObjectMeta: s.meta("cluster-kubeconfig"), Data: map[string][]byte{"value": kubetest.Kubeconfig(kubetest.AdminToken)}})
	s.patch(&corev1.Secret{ObjectMeta: s.meta("bootstrap")}, `{"stringData": {"value": "token: `+tokenID+"."+joinSecret+`"}}`)
	s.patchStatus(s.cluster, `{"initialization": {"controlPlaneInitialized": true}}`)
	w := &worker{site: s, api: api, machine: s.machine("m", nil), token: "bootstrap-token-" + tokenID}
	s.patch(w.machine, `{"metadata": {"labels": {"`+clusterv1.MachineControlPlaneLabel+`": null}}}`)
	w.hardware = s.hardware(name, nil)
	s.install(w.machine)

	_, err := api.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.NodeSpec{ProviderID: w.machine.Spec.ProviderID, Unschedulable: true},
		Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}},
			NodeInfo:   corev1.NodeSystemInfo{BootID: bootID, Architecture: "amd64"},
		},
	}, metav1.CreateOptions{})
	must(s.T, err)
	proxy, err := api.CoreV1().Pods(metav1.NamespaceSystem).Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "kube-proxy-" + name},
		Spec:       corev1.PodSpec{NodeName: name, HostNetwork: true, Containers: []corev1.Container{{Name: "proxy", Image: proxyImage}}},
	}, metav1.CreateOptions{})
	must(s.T, err)
	w.report(proxy, corev1.PodRunning)
	_, err = api.CoreV1().Secrets(metav1.NamespaceSystem).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: w.token},
		StringData: map[string]string{"expiration": time.Now().Add(15 * time.Minute).Format(time.RFC3339)},
	}, metav1.CreateOptions{})
	must(s.T, err)
	return w
}

func (w *worker) report(pod *corev1.Pod, phase corev1.PodPhase) {
	pod.Status.Phase = phase
	_, err := w.api.CoreV1().Pods(pod.Namespace).UpdateStatus(w.Context(), pod, metav1.UpdateOptions{})
	must(w.T, err)
}

// removalPod returns nil if the node has no pod besides kube-proxy's.
func (w *worker) removalPod(ctx context.Context) *corev1.Pod {
	selector := "spec.nodeName=" + w.hardware.Name + ",metadata.name!=kube-proxy-" + w.hardware.Name
	pods, err := w.api.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: selector})
	if must(w.T, err); len(pods.Items) == 0 {
		return nil
	}
	return &pods.Items[0]
}

func (w *worker) powerOffJob() *bmcv1.Job { return &bmcv1.Job{ObjectMeta: w.meta("m-poweroff")} }

// runPod runs the pod's script in a folder that stands for the node's disk, and reports as a kubelet does.
func (w *worker) runPod(disk string) (output string) {
	var pod *corev1.Pod
	w.await(w.machine, "a pod on the node", func() bool {
		pod = w.removalPod(w.Context())
		return pod != nil
	})
	container := pod.Spec.Containers[0]
	if container.Image != proxyImage || container.ImagePullPolicy != corev1.PullNever {
		w.Errorf("the pod needs a registry for %s", container.Image)
	}
	if must(w.T, w.get(w.hardware)); !phase.IsClaimed(w.hardware) || w.get(w.powerOffJob()) == nil {
		w.Error("the machine is released before its pod has run")
	}
	// The command starts with nsenter and its two flags.
	shell := exec.Command(container.Command[3], container.Command[4:]...)
	shell.Env = []string{"ROOT=" + disk, "PATH=" + disk + "/bin:" + os.Getenv("PATH")}
	printed, err := shell.CombinedOutput()
	w.report(pod, map[bool]corev1.PodPhase{true: corev1.PodSucceeded, false: corev1.PodFailed}[err == nil])
	return string(printed)
}

// newDisk has joinSecret wherever kubeadm and cloud-init leave a credential.
func newDisk(t *testing.T, boot string) string {
	const announce = "#!/bin/sh\necho ${0##*/} $*\n"
	disk, files := t.TempDir(), map[string]string{
		"proc/sys/kernel/random/boot_id": boot + "\n", "var/lib/ingot-volumes/pvc-1/diary": "data",
		"bin/systemctl": announce, "bin/systemd-run": announce, "bin/sync": announce,
	}
	for _, name := range []string{
		"var/lib/kubelet/pki/kubelet-client-2026-01-01-00-00-00.pem", "etc/kubernetes/kubelet.conf",
		"etc/kubernetes/bootstrap-kubelet.conf", "run/kubeadm/kubeadm-join-config.yaml", "var/lib/cloud/seed/nocloud/user-data",
		"var/lib/cloud/instances/1/user-data.txt", "var/lib/cloud/instances/1/user-data.txt.i",
		"var/lib/cloud/instances/1/cloud-config.txt", "var/lib/cloud/instances/1/obj.pkl",
	} {
		files[name] = joinSecret
	}
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Join(disk, filepath.Dir(name)), 0o755))
		must(t, os.WriteFile(filepath.Join(disk, name), []byte(content), 0o700))
	}
	must(t, os.Symlink("kubelet-client-2026-01-01-00-00-00.pem", disk+"/var/lib/kubelet/pki/kubelet-client-current.pem"))
	return disk
}

func filesWith(t *testing.T, disk, text string) (names []string) {
	must(t, filepath.WalkDir(disk, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if strings.Contains(string(content), text) {
			names = append(names, strings.TrimPrefix(path, disk))
		}
		return err
	}))
	return names
}

// awaitPowerOff returns the machine's condition as it is when the BMC is called, and plays the BMC.
func (w *worker) awaitPowerOff() *metav1.Condition {
	job := w.powerOffJob()
	if w.await(job, "a Job", func() bool { return true }); !reflect.DeepEqual(job.Spec.Tasks, bmc.ShutDown()) {
		w.Errorf("got the tasks %+v, want a shutdown", job.Spec.Tasks)
	}
	must(w.T, w.get(w.machine))
	w.patchStatus(job, `{"conditions": [{"type": "Completed", "status": "True"}]}`)
	w.awaitGone(w.machine)
	return meta.FindStatusCondition(w.machine.Status.Conditions, "CredentialsRemoved")
}

func (w *worker) hasToken() bool {
	_, err := w.api.CoreV1().Secrets(metav1.NamespaceSystem).Get(w.Context(), w.token, metav1.GetOptions{})
	return !apierrors.IsNotFound(err)
}

func (w *worker) awaitTidyCluster() {
	w.await(w.hardware, "neither pod nor token", func() bool { return w.removalPod(w.Context()) == nil && !w.hasToken() })
}

func losesCredentials(s *site, api *kubetest.Server) {
	w, disk := s.worker(api, "healthy", corev1.ConditionTrue), newDisk(s.T, bootID)
	s.giveBMC(w.machine, w.hardware)
	s.delete(w.machine)
	output := w.runPod(disk)
	if left := filesWith(s.T, disk, joinSecret); left != nil {
		s.Errorf("credentials are left in %q", left)
	}
	for text, want := range map[string]string{"data": "/var/lib/ingot-volumes/pvc-1/diary", "#cloud-config": "/var/lib/cloud/seed/nocloud/user-data"} {
		if got := filesWith(s.T, disk, text); len(got) != 1 || got[0] != want {
			s.Errorf("%q is in %q, want it in %s", text, got, want)
		}
	}
	if !strings.Contains(output, "systemctl disable --no-reload kubelet.service\nsync\n") || !strings.Contains(output, "stop kubelet") {
		s.Errorf("the kubelet is left to run:\n%s", output)
	}
	if got := w.awaitPowerOff(); got == nil || got.Status != metav1.ConditionTrue {
		s.Errorf("got the condition %+v, want True", got)
	}
	w.awaitTidyCluster()
}

func losesCredentialsWithoutBMC(s *site, api *kubetest.Server) {
	w, disk := s.worker(api, "by-hand", corev1.ConditionTrue), newDisk(s.T, bootID)
	s.patchStatus(w.hardware, `{"sshHostKeys": ["ssh-ed25519 AAAA"]}`)
	s.delete(w.machine)
	w.runPod(disk)
	s.awaitGone(w.machine)
	if left := filesWith(s.T, disk, joinSecret); left != nil {
		s.Errorf("credentials are left in %q", left)
	}
	released := &tinkv1.Hardware{ObjectMeta: s.meta(w.hardware.Name)}
	if must(s.T, s.get(released)); released.Status.SSHHostKeys != nil {
		s.Errorf("the host keys %q would be expected of the next install", released.Status.SSHHostKeys)
	}
}

func sparesLaterBoot(s *site, api *kubetest.Server) {
	w, disk := s.worker(api, "restarted", corev1.ConditionTrue), newDisk(s.T, "a-later-boot")
	before := filesWith(s.T, disk, joinSecret)
	s.giveBMC(w.machine, w.hardware)
	s.delete(w.machine)
	if w.runPod(disk); !reflect.DeepEqual(filesWith(s.T, disk, joinSecret), before) {
		s.Error("the pod has removed files")
	}
	if got := w.awaitPowerOff(); got == nil || got.Status != metav1.ConditionFalse {
		s.Errorf("got the condition %+v, want False", got)
	}
	w.awaitTidyCluster()
}

func releasesDeadWorker(s *site, api *kubetest.Server) {
	w := s.worker(api, "worker", corev1.ConditionUnknown)
	s.giveBMC(w.machine, w.hardware)
	s.delete(w.machine)
	if got := w.awaitPowerOff(); got == nil || got.Status != metav1.ConditionFalse || !strings.Contains(got.Message, "not Ready") {
		s.Errorf("got the condition %+v, want False, since the node is not Ready", got)
	}
	w.awaitTidyCluster()
	if warning, _ := warnings.Load(w.hardware.Name); !strings.Contains(fmt.Sprint(warning), "the cluster refuses it") {
		s.Errorf("the timeline has the warning %v", warning)
	}

	// Cluster API deletes the Node, and then someone switches the machine on.
	must(s.T, api.CoreV1().Nodes().Delete(s.Context(), w.hardware.Name, metav1.DeleteOptions{}))
	kubelet, err := provider.Connect(kubetest.Kubeconfig(kubetest.WorkerToken))
	must(s.T, err)
	register := func(ctx context.Context) error {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: w.hardware.Name}}
		_, err := kubelet.Nodes().Create(ctx, node, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	api.Await("the kubelet to be refused", func(ctx context.Context) bool { return apierrors.IsInvalid(register(ctx)) })
	_, err = api.CoreV1().ConfigMaps("default").Create(s.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "others"}}, metav1.CreateOptions{})
	must(s.T, err)

	s.patch(s.cluster, `{"metadata": {"annotations": {"`+anywherev1.ApproveEraseAnnotation+`": "`+w.hardware.Name+`"}}}`)
	s.install(s.machine("next", nil))
	api.Await("the kubelet to be let in", func(ctx context.Context) bool { return register(ctx) == nil })
}

func sparesDeletedCluster(s *site, api *kubetest.Server) {
	w := s.worker(api, "last", corev1.ConditionTrue)
	s.giveBMC(w.machine, w.hardware)
	s.patch(s.cluster, `{"metadata": {"finalizers": ["`+clusterv1.ClusterFinalizer+`"]}}`)
	s.delete(s.cluster)
	s.delete(w.machine)
	if got := w.awaitPowerOff(); got != nil || w.removalPod(s.Context()) != nil || !w.hasToken() {
		s.Errorf("the cluster was called; the condition is %+v", got)
	}
}

func cutsHookOS(s *site, _ *kubetest.Server) {
	machine, hardware := s.machine("m", nil), s.hardware("h", nil)
	s.patchStatus(s.awaitWorkflow(machine), `{"state": "RUNNING"}`)
	s.giveBMC(machine, hardware)
	s.delete(machine)
	job := &bmcv1.Job{ObjectMeta: s.meta("m-poweroff")}
	s.await(job, "a Job", func() bool { return true })
	if got := *job.Spec.Tasks[0].PowerAction; got != bmcv1.PowerHardOff {
		s.Errorf("the Job begins with %q, want a cut", got)
	}
}

func sparesForbiddenMachine(s *site, _ *kubetest.Server) {
	machine, hardware := s.machine("m", nil), s.hardware("h", nil)
	s.awaitWorkflow(machine)
	s.giveBMC(machine, hardware)
	s.patch(hardware, `{"spec": {"interfaces": [{"dhcp": {"mac": "`+testMAC+`", "ip": {"address": "192.0.2.10"}},
		"netboot": {"allowWorkflow": false}}]}}`)
	s.delete(machine)
	// No BMC answers here, so a Job would hold the machine for good.
	s.awaitGone(machine)
}

func ignoresCollectedCopy(s *site, _ *kubetest.Server) {
	machine, hardware := s.machine("m", nil), s.hardware("h", nil)
	s.install(machine)
	s.giveBMC(machine, hardware)
	must(s.T, s.get(machine))
	must(s.T, s.get(hardware))

	for _, withOwner := range []bool{true, false} {
		restored := newSite(s.T, s.client)
		copied := &infrav1.TinkerbellMachine{ObjectMeta: restored.meta("m"), Spec: machine.Spec}
		copied.Labels, copied.Finalizers, copied.OwnerReferences = machine.Labels, machine.Finalizers, machine.OwnerReferences
		node := &tinkv1.Hardware{ObjectMeta: restored.meta("h"), Spec: hardware.Spec}
		node.Labels = map[string]string{tinkv1.OwnerNameLabel: "m", tinkv1.OwnerNamespaceLabel: restored.namespace}
		node.Annotations = hardware.Annotations
		restored.create(node)
		if withOwner {
			owner := &clusterv1.Machine{ObjectMeta: s.meta("m")}
			must(s.T, s.get(owner))
			// The embedded store would point the copy at its owner's namesake, unless it has seen that owner go.
			gone := &clusterv1.Machine{ObjectMeta: restored.meta("m"), Spec: owner.Spec}
			restored.create(gone)
			restored.delete(gone)
			restored.create(&clusterv1.Machine{ObjectMeta: restored.meta("m"), Spec: owner.Spec})
			copied.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(gone, clusterv1.GroupVersion.WithKind("Machine"))}
		}
		restored.create(copied)
		// This is what Kubernetes' collector does with such a copy.
		if err := s.client.Delete(s.Context(), copied); !apierrors.IsNotFound(err) {
			must(s.T, err)
		}
		restored.awaitGone(copied)
		if must(s.T, restored.get(node)); !phase.IsClaimed(node) || !phase.IsProvisioned(node) {
			s.Errorf("the Hardware is freed: %+v", node.ObjectMeta)
		}
	}
}
