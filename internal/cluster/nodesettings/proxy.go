package nodesettings

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// proxyVariables is private, unlike a unit's Environment, which `systemctl show` tells anyone.
const proxyVariables = ownFolder + "/proxy.env"

// exceptThisNode completes NO_PROXY once cloud-init knows the machine: a control
// plane node's kubelet talks to the node's own address.
const exceptThisNode = `sed -i "s/^\(NO_PROXY\|no_proxy\)='/&` + provider.AddressPlaceholder + "," + provider.NamePlaceholder + `,/" ` + proxyVariables

var proxyPassword = regexp.MustCompile(`:[^:/@]*@`)

func (n *node) addProxy(cluster *clusterfile.Cluster) {
	direct := []string{
		"localhost", "127.0.0.1", "::1", ".svc", ".cluster.local",
		cluster.PodCIDR.String(), cluster.ServiceCIDR.String(), cluster.ControlPlane.Endpoint.String(),
	}
	if cluster.IsDualStack() {
		direct = append(direct, cluster.IPv6.Pods.String(), cluster.IPv6.Services.String())
	}
	if cluster.TinkerbellIP.IsValid() {
		direct = append(direct, cluster.TinkerbellIP.String())
	}
	var text []byte
	for _, variable := range []struct{ name, value string }{
		{"HTTP_PROXY", cluster.Proxy.HTTP},
		{"HTTPS_PROXY", cluster.Proxy.HTTPS},
		{"NO_PROXY", strings.Join(append(direct, cluster.Proxy.NoProxy...), ",")},
	} {
		// systemd and a shell read this alike. No value has a quote, which a URL spells %27.
		text = fmt.Appendf(text, "%s='%s'\n%s='%[2]s'\n", variable.name, variable.value, strings.ToLower(variable.name))
	}
	n.writeSecret(proxyVariables, "0600", text, proxyPassword.ReplaceAll(text, []byte("@")))
	for _, unit := range []string{"containerd", "kubelet"} {
		n.write("/etc/systemd/system/"+unit+".service.d/http-proxy.conf", "0644", []byte("[Service]\nEnvironmentFile="+proxyVariables+"\n"))
	}
	n.before(exceptThisNode)
}
