package podnetwork

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/kube-network-policies/pkg/networkpolicy"
)

// resultFolder is where the container runtime notes which pod a sandbox is.
const resultFolder = "/var/lib/cni/results"

// Judge accepts or drops the packets that the Firewall queues.
type Judge = networkpolicy.Controller

// NewJudge adds the pods and namespaces to watches, which must then be started again.
func NewJudge(cluster kubernetes.Interface, watches informers.SharedInformerFactory, root string) (*Judge, error) {
	pods := watches.Core().V1().Pods()
	// The library would queue a pod's packets only once its status has an address, and none after a clean stop. So the
	// Firewall queues them, and the library gets a name that no node has. With NRIdisabled it panics at any outside address.
	config := networkpolicy.Config{NodeName: "-", QueueID: queueNumber, NFTableName: "ingot-unused"}
	judge, err := networkpolicy.NewController(cluster, withQuarantine{watches.Networking().V1().NetworkPolicies()}, watches.Core().V1().Namespaces(),
		localPods{pods, root}, nil, nil, nil, nil, config)
	if err != nil {
		return nil, err
	}
	return judge, pods.Informer().SetTransform(trimPod)
}

// trimPod keeps only what a policy can ask about.
func trimPod(object any) (any, error) {
	pod, isPod := object.(*corev1.Pod)
	if !isPod {
		return object, nil
	}
	kept := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, ResourceVersion: pod.ResourceVersion, Labels: pod.Labels},
		Spec:       corev1.PodSpec{NodeName: pod.Spec.NodeName, HostNetwork: pod.Spec.HostNetwork},
		Status:     corev1.PodStatus{Phase: pod.Status.Phase},
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		kept.Spec.Containers = append(kept.Spec.Containers, corev1.Container{Ports: container.Ports})
	}
	// A finished pod still shows an address that may be another's by now.
	if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
		kept.Status.PodIPs = pod.Status.PodIPs
	}
	return kept, nil
}

// localPods has the library find this node's pods by the node's own records. A pod's status tells its
// address only after it has started, and after a reboot it tells one that another pod has been given.
type localPods struct {
	coreinformers.PodInformer
	root string
}

func (p localPods) Informer() cache.SharedIndexInformer {
	return localInformer{p.PodInformer.Informer(), p.root}
}

type localInformer struct {
	cache.SharedIndexInformer
	root string
}

func (i localInformer) GetIndexer() cache.Indexer {
	return localIndex{i.SharedIndexInformer.GetIndexer(), i.root}
}

type localIndex struct {
	cache.Indexer
	root string
}

// ByIndex is asked only for the pods that have an address.
func (i localIndex) ByIndex(index, address string) ([]any, error) {
	name, isLocal := podAt(i.root, address)
	if !isLocal {
		return i.Indexer.ByIndex(index, address)
	}
	pod, isKnown, err := i.GetByKey(name.String())
	if !isKnown {
		// The kubelet has heard of it first. Without its labels, nothing tells what it may do.
		pod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: quarantine, Name: name.Name}}
	}
	return []any{pod}, err
}

// podAt returns the pod of this node that has an address. Both records are written before its first container starts.
func podAt(root, address string) (pod cache.ObjectName, isLocal bool) {
	lease, err := os.ReadFile(filepath.Join(root, leaseFolder, networkName, address))
	if err != nil {
		return pod, false
	}
	// A lease has the sandbox's id and the name of its interface, on a line each.
	name := strings.Join(append([]string{networkName}, strings.Fields(string(lease))...), "-")
	text, err := os.ReadFile(filepath.Join(root, resultFolder, name))
	var result struct{ CNIArgs [][2]string }
	if err != nil || json.Unmarshal(text, &result) != nil {
		return pod, false
	}
	for _, argument := range result.CNIArgs {
		switch argument[0] {
		case "K8S_POD_NAMESPACE":
			pod.Namespace = argument[1]
		case "K8S_POD_NAME":
			pod.Name = argument[1]
		}
	}
	return pod, pod.Name != ""
}
