package bottlerocket

import (
	"encoding/base64"
	"encoding/json"

	"github.com/ingot/ingot/internal/input/clusterfile"
)

// document is user-data.toml.
type document struct {
	Settings struct {
		HostContainers struct {
			Bootstrap hostContainer `toml:"kubeadm-bootstrap"`
			Admin     hostContainer `toml:"admin"`
		} `toml:"host-containers"`
		Kubernetes kubernetes `toml:"kubernetes"`
		Network    struct {
			Hostname   string   `toml:"hostname"`
			HTTPSProxy string   `toml:"https-proxy,omitempty"`
			NoProxy    []string `toml:"no-proxy,omitempty"`
		} `toml:"network"`
		Registry containerRegistry     `toml:"container-registry,omitempty"`
		PKI      map[string]certBundle `toml:"pki,omitempty"`
		NTP      struct {
			Servers []string `toml:"time-servers"`
		} `toml:"ntp,omitempty"`
		Kernel struct {
			Sysctls map[string]string `toml:"sysctl"`
		} `toml:"kernel,omitempty"`
		Boot struct {
			RebootToReconcile bool                `toml:"reboot-to-reconcile"`
			KernelParameters  map[string][]string `toml:"kernel-parameters"`
		} `toml:"boot,omitempty"`
	} `toml:"settings"`
}

type hostContainer struct {
	Enabled      bool   `toml:"enabled"`
	Superpowered bool   `toml:"superpowered"`
	Source       string `toml:"source,omitempty"`
	UserData     string `toml:"user-data,omitempty"`
}

type certBundle struct {
	Data    string `toml:"data"`
	Trusted bool   `toml:"trusted"`
}

func trusted(pem string) certBundle {
	return certBundle{Data: base64.StdEncoding.EncodeToString([]byte(pem)), Trusted: true}
}

// settingsOf returns the settings that all of a group's nodes share.
func settingsOf(cluster *clusterfile.Cluster, group clusterfile.NodeGroup, options clusterfile.BottlerocketImages) (config document, err error) {
	s := &config.Settings
	s.HostContainers.Bootstrap = hostContainer{Enabled: true, Superpowered: true, Source: options.BootstrapImage}
	if s.HostContainers.Admin, err = adminContainer(group.Users, options.AdminImage); err != nil {
		return config, err
	}
	if s.Kubernetes, err = kubernetesOf(group); err != nil {
		return config, err
	}
	s.Kubernetes.PauseImage = options.PauseImage
	s.NTP.Servers, s.Kernel.Sysctls = group.NTPServers, group.Sysctls
	s.Boot.KernelParameters, s.Boot.RebootToReconcile = group.KernelParameters, len(group.KernelParameters) > 0
	s.PKI = map[string]certBundle{}
	for name, pem := range group.CertBundles {
		s.PKI[name] = trusted(pem)
	}
	if m := cluster.RegistryMirror; m != nil {
		s.Registry = registryOf(m)
		if m.CACert != "" {
			s.PKI["registry-mirror-ca"] = trusted(m.CACert)
		}
	}
	if cluster.Proxy != nil {
		s.Network.HTTPSProxy = cluster.Proxy.HTTPS
		s.Network.NoProxy = append([]string{
			"localhost", "127.0.0.1", ".svc", "." + s.Kubernetes.ClusterDomain,
			cluster.PodCIDR.String(), cluster.ServiceCIDR.String(), cluster.ControlPlane.Endpoint.String(),
		}, cluster.Proxy.NoProxy...)
	}
	return config, nil
}

// adminContainer is Bottlerocket's SSH server, which has one login for all keys.
func adminContainer(users []clusterfile.User, image string) (hostContainer, error) {
	var access struct {
		SSH struct {
			Keys []string `json:"authorized-keys"`
		} `json:"ssh"`
	}
	for _, user := range users {
		access.SSH.Keys = append(access.SSH.Keys, user.SSHAuthorizedKeys...)
	}
	admin := hostContainer{Superpowered: true, Source: image}
	if len(access.SSH.Keys) == 0 {
		return admin, nil
	}
	text, err := json.Marshal(access)
	admin.Enabled, admin.UserData = true, base64.StdEncoding.EncodeToString(text)
	return admin, err
}
