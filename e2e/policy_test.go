package e2e

import (
	"os/exec"
	"strings"

	"github.com/ingot/ingot/internal/image/nodeimage"
)

const (
	// visit has a pod ask the shop once, through its Service.
	visit = "wget -qO- -T 9 http://$SHOP_SERVICE_HOST || echo stopped"
	// shopURL is the address of its Service, which is the node's own.
	shopURL = "http://192.0.2.11/"
)

// roughStart starts the node's service while a pod opens connections without a pause. The pod then sends a TCP header that is cut short.
// The journal tells the cause of a restart, which is otherwise lost with the machine.
const roughStart = `set -eu
pod="ip netns exec $(ls /run/netns | head -n 1) python3 -c"
$pod 'from socket import *
s = socket(AF_INET, SOCK_DGRAM)
while True: s.sendto(b"", ("192.0.2.1", 9))' &
systemctl start ingot-node
timeout 120 sh -c 'until systemctl show -p StatusText ingot-node | grep -q =serving; do sleep 1; done' || true
kill $!
$pod 'from socket import *; socket(AF_INET, SOCK_RAW, IPPROTO_TCP).sendto(b"1234", ("192.0.2.1", 0))'
sleep 3
systemctl show -p NRestarts -p StatusText ingot-node
journalctl --no-pager -u ingot-node
`

func (s site) visitFromOutside() *exec.Cmd {
	return s.command("sh", "-c", "curl -sm 5 "+shopURL+" || echo status $?")
}

// timedOut is what visitFromOutside prints if no answer comes, not even a refusal.
const timedOut = "status 28"

func (s site) opensAShop() {
	s.apply("shop.yaml")
	s.awaitKubectl("192.0.2.11", "get", "service", "shop", "-o", "jsonpath={.status.loadBalancer.ingress[0].ip}")
	eventually(s.t, bootLimit, "welcome", s.visitFromOutside)
}

func (s site) keepsItsShopForFriends() {
	s.apply("policies.yaml")
	eventually(s.t, bootLimit, timedOut, s.visitFromOutside)

	// Each visits as its first act, before its status has an address.
	for pod, labels := range map[string]string{"friend": "friend=true", "caged": "friend=true,caged=true"} {
		s.awaitKubectl("created", "run", pod, "--labels", labels, "--image", nodeimage.ToolboxImage, "--", "sh", "-c", visit+"; echo visited; exec sleep 86400")
	}
	wantAll(s.t, s.awaitKubectl("visited", "logs", "friend"), "welcome")
	wantAll(s.t, s.awaitKubectl("visited", "logs", "caged"), "stopped")
	s.awaitKubectl("labeled", "label", "pod", "friend", "friend-")
	s.awaitKubectl("stopped", "exec", "friend", "--", "sh", "-c", visit)
	s.awaitKubectl("labeled", "label", "pod", "friend", "friend=true")

	mustRun(s.t, s.ssh("ssh-key", "sudo", "systemctl", "stop", "ingot-node"))
	wantAll(s.t, mustRun(s.t, s.visitFromOutside()), timedOut)
	starter := s.ssh("ssh-key", "sudo", "sh")
	starter.Stdin = strings.NewReader(roughStart)
	wantAll(s.t, mustRun(s.t, starter), "NRestarts=0\n", "StatusText=serving")
	s.awaitKubectl("welcome", "exec", "friend", "--", "sh", "-c", visit)
	s.awaitKubectl("deleted", "delete", "pod", "caged", "--force")
}

// keepsItsShopAfterAReboot sees by the second line that the volume has lasted.
func (s site) keepsItsShopAfterAReboot() {
	s.awaitKubectl("welcome\nwelcome", "exec", "friend", "--", "sh", "-c", visit)
	wantAll(s.t, mustRun(s.t, s.visitFromOutside()), timedOut)
}
