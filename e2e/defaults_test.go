package e2e

import (
	"os/exec"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/ingot/ingot/internal/image/nodeimage"
)

const (
	// endpoint is the lab cluster's.
	endpoint     = "192.0.2.100"
	secretMarker = "nutmeg-4711"
	lookUp       = "nslookup -type=a -retry=1 kubernetes.default.svc.cluster.local"
)

// inspectNode finds a ConfigMap's text in etcd's files, which shows that it would find a Secret's too.
const inspectNode = `for text in cinnamon-4711 ` + secretMarker + ` k8s:enc:secretbox; do
	if grep -rqa $text /var/lib/etcd; then echo "etcd has $text"; else echo "etcd lacks $text"; fi
done
stat -c '%n %a' /etc/kubernetes/ingot-encryption.yaml /var/lib/kubelet/config.yaml /etc/systemd/system/kubelet.service
`

// startsItsFirstPod is for the moment at which `create cluster` has ended, and so tries nothing twice.
func (s site) startsItsFirstPod() {
	mustRun(s.t, s.kubectl("run", "first", "--image", nodeimage.ToolboxImage, "--restart=Never", "--", "sh", "-c", lookUp+"; echo status $?"))
	wantAll(s.t, mustRun(s.t, s.kubectl("get", "storageclass")), "local (default)")
	wantAll(s.t, s.awaitKubectl("status ", "logs", "first"), "Address: 10.96.0.1\n", "status 0")
}

func (s site) hasSafeDefaults() {
	s.awaitKubectl("created", "create", "secret", "generic", "marker", "--from-literal", "text="+secretMarker)
	s.awaitKubectl("created", "create", "configmap", "marker", "--from-literal", "text=cinnamon-4711")
	inspector := s.ssh("ssh-key", "sudo", "sh")
	inspector.Stdin = strings.NewReader(inspectNode)
	wantAll(s.t, mustRun(s.t, inspector), "etcd has cinnamon", "etcd lacks "+secretMarker, "etcd has k8s:enc:secretbox",
		"ingot-encryption.yaml 600", "config.yaml 600", "kubelet.service 600")

	sizes := strings.Fields(s.awaitKubectl("Ki", "get", "node", node, "-o", "jsonpath={.status.capacity.memory} {.status.allocatable.memory}"))
	withheld := resource.MustParse(sizes[0])
	// The kubelet's own margin for evictions is 100Mi of that.
	if withheld.Sub(resource.MustParse(sizes[1])); withheld.Cmp(resource.MustParse("356Mi")) != 0 {
		s.t.Errorf("pods are denied %s of the node's memory, want 356Mi", &withheld)
	}
}

func (s site) readsItsSecret() {
	s.awaitKubectl(secretMarker, "get", "secret", "marker", "-o", "go-template={{ .data.text | base64decode }}")
}

func (s site) showsItsLoad() {
	wantAll(s.t, s.awaitKubectl("MEMORY", "top", "nodes"), node)
	s.awaitKubectl("kube-apiserver-"+node, "top", "pods", "-n", "kube-system")
}

func (s site) servesTheShopAtItsEndpoint() {
	port := s.awaitKubectl("3", "get", "service", "shop", "-o", "jsonpath={.spec.ports[0].nodePort}")
	eventually(s.t, commandLimit, "welcome", func() *exec.Cmd { return s.command("curl", "-sm", "5", "http://"+endpoint+":"+port) })
}

// startsAPolitePod makes one that takes its time to stop, and then still needs the cluster's DNS.
func (s site) startsAPolitePod() {
	const script = `trap 'sleep 3; ` + lookUp + ` && echo goodbye; exit' TERM; echo hello; sleep 86400 & wait`
	s.awaitKubectl("created", "run", "polite", "--image", nodeimage.ToolboxImage, "--", "sh", "-c", script)
}

// shutsDownGracefully hears the pod's last word through the API server, which systemd by itself would stop at the same moment.
func (s site) shutsDownGracefully(key string) {
	s.awaitKubectl("hello", "logs", "polite")
	log := start(s.t, s.kubectl("logs", "--follow", "--request-timeout=0", "polite"))
	log.await("hello", commandLimit)
	mustRun(s.t, s.ssh(key, "sudo", "systemctl", "poweroff"))
	log.await("goodbye", commandLimit)
}
