//go:build e2e

package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

func TestPodsTalkOverIPv6AndABondOutlivesEachCable(t *testing.T) {
	s := newFleetSite(t, lab.Machine{TwoPorts: true}, lab.Machine{})
	mustRun(t, s.command("ip", "address", "add", "2001:db8::1/64", "dev", lab.Interface))
	// The row's mac is not the port that netboots.
	s.edit(labcluster.HardwareFile, nodeMAC, s.Spec().Machines[0].SecondMAC().String())
	s.addColumns("bond_macs,mtu,ipv6_address,ipv6_gateway", nodeMAC+",1400,2001:db8::11/64,2001:db8::1", ",1400,2001:db8::12/64,2001:db8::1")
	s.edit(labcluster.ClusterFile, "10.244.0.0/16", `10.244.0.0/16, "fd00:10:244::/56"`)
	s.edit(labcluster.ClusterFile, "10.96.0.0/12", `10.96.0.0/12, "fd00:10:96::/112"`)
	create := s.create()
	create.await("its BMC starts node-2", clusterLimit)
	s.apply("dualstack.yaml")
	s.step("each cable is pulled", func(s site) {
		s.losesLittleWithEachCable(func() { s.awaitKubectl("ok", "get", "--raw", "/livez/ping") })
	})
	create.exit(0, clusterLimit)
	t.Log(create.text())

	s.awaitKubectl("2 ready", "get", "daemonset", "six", "-o", "jsonpath={.status.numberReady} ready")
	near, far := s.podOn(node), s.podOn("node-2")
	s.step("pods reach each other, a Service and the outside", func(s site) {
		s.asks(near, "["+far.ipv6+"]", "node-2 sees ["+near.ipv6+"]")
		s.asks(far, "["+near.ipv6+"]", "node-1 sees ["+far.ipv6+"]")
		s.asks(near, far.ipv4, "node-2 sees")
		s.asks(near, "["+s.awaitKubectl("fd00:10:96:", "get", "service", "six", "-o", "jsonpath={.spec.clusterIP}")+"]", " sees [fd00:")
		// The admin host has no route to pods, so its answer arrives only if the node has put its own address in.
		s.awaitKubectl("1 packets received", "exec", near.name, "--", "ping", "-c", "1", "2001:db8::1")
		s.awaitKubectl("1400", "exec", far.name, "--", "cat", "/sys/class/net/eth0/mtu")
	})
	s.step("a policy holds", func(s site) {
		s.apply("dualstack-policy.yaml")
		s.asks(near, "["+far.ipv6+"]", "timed out")
		s.awaitKubectl("labeled", "label", "pod", near.name, "friend=true")
		// The node has to find its pods' MACs again, now through the firewall.
		mustRun(s.t, s.asRoot("192.0.2.12", "ip -6 neighbour flush all\n"))
		s.asks(near, "["+far.ipv6+"]", "node-2 sees ["+near.ipv6+"]")
		s.asks(far, "["+near.ipv6+"]", "timed out")
	})
}

type dualStackPod struct{ name, ipv4, ipv6 string }

func (s site) podOn(nodeName string) dualStackPod {
	fields := strings.Fields(s.awaitKubectl("fd00:10:244:", "get", "pods", "-l", "app=six", "--field-selector", "spec.nodeName="+nodeName,
		"-o", "jsonpath={.items[0].metadata.name} {.items[0].status.podIPs[*].ip}"))
	return dualStackPod{fields[0], fields[1], fields[2]}
}

func (s site) asks(from dualStackPod, host, want string) {
	s.t.Helper()
	eventually(s.t, commandLimit, want, func() *exec.Cmd {
		return s.kubectl("exec", from.name, "--", "sh", "-c", "wget -qO- -T 5 'http://"+host+"/cgi-bin/who' 2>&1 || true")
	})
}
