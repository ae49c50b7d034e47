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

// cutPacket has a pod send a TCP header that is cut short, and then shows how the service on its node is.
// The journal tells the cause of a restart, which is otherwise lost with the machine.
const cutPacket = `set -eu
ip netns exec "$(ls /run/netns | head -n 1)" python3 -c 'from socket import *; socket(AF_INET, SOCK_RAW, IPPROTO_TCP).sendto(b"1234", ("192.0.2.1", 0))'
sleep 3
systemctl show -p NRestarts -p SubState ingot-node
journalctl --no-pager -u ingot-node
`

func (s site) visitFromOutside() *exec.Cmd {
	return s.command("sh", "-c", "curl -sm 5 "+shopURL+" || echo status $?")
}

// timedOut is what visitFromOutside prints if no answer comes, not even a refusal.
const timedOut = "status 28"

func (s site) servesAShopToFriendsOnly() {
	s.apply("shop.yaml")
	s.awaitKubectl("192.0.2.11", "get", "service", "shop", "-o", "jsonpath={.status.loadBalancer.ingress[0].ip}")
	eventually(s.t, bootLimit, "welcome", s.visitFromOutside)
	s.servesTheShopAtItsEndpoint()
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

	breaker := s.ssh("ssh-key", "sudo", "sh")
	breaker.Stdin = strings.NewReader(cutPacket)
	wantAll(s.t, mustRun(s.t, breaker), "NRestarts=0\n", "SubState=running")
	mustRun(s.t, s.ssh("ssh-key", "sudo", "systemctl", "stop", "ingot-node"))
	wantAll(s.t, mustRun(s.t, s.visitFromOutside()), timedOut)
	mustRun(s.t, s.ssh("ssh-key", "sudo", "systemctl", "start", "ingot-node"))
	s.awaitKubectl("welcome", "exec", "friend", "--", "sh", "-c", visit)
	s.awaitKubectl("deleted", "delete", "pod", "caged", "--force")
}

// keepsItsShopAfterAReboot sees by the second line that the volume has lasted.
func (s site) keepsItsShopAfterAReboot() {
	s.awaitKubectl("welcome\nwelcome", "exec", "friend", "--", "sh", "-c", visit)
	wantAll(s.t, mustRun(s.t, s.visitFromOutside()), timedOut)
}
