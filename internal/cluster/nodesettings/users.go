package nodesettings

import (
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/ingot/ingot/internal/base/yamltext"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

func (n *node) addUsers(users []clusterfile.User) {
	for _, user := range users {
		n.spec.Users = append(n.spec.Users, bootstrapv1.User{
			Name: yamltext.Quote(user.Name), SSHAuthorizedKeys: quoteAll(user.SSHAuthorizedKeys),
			Shell: "/bin/bash", Sudo: "ALL=(ALL) NOPASSWD:ALL",
		})
	}
}

func (n *node) addNTP(servers []string) {
	if len(servers) > 0 {
		n.spec.NTP = bootstrapv1.NTP{Enabled: new(true), Servers: quoteAll(servers)}
	}
}

// quoteAll keeps a name such as "no" from being read as a switch.
func quoteAll(texts []string) (quoted []string) {
	for _, text := range texts {
		quoted = append(quoted, yamltext.Quote(text))
	}
	return quoted
}
