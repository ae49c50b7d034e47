package nodesettings

// addIPv6Forwarding does not leave that to the pod network, which turns it on only with the node's first pod.
func (n *node) addIPv6Forwarding() {
	n.write("/etc/sysctl.d/90-ingot-ipv6.conf", "0644", []byte("net.ipv6.conf.all.forwarding = 1\n"))
	n.before("echo 1 >/proc/sys/net/ipv6/conf/all/forwarding || exit 1")
}
