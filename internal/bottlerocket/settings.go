package bottlerocket

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"

	"github.com/ingot/ingot/internal/clusterfile"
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
		Registry struct {
			Mirrors     []mirror     `toml:"mirrors,omitempty"`
			Credentials []credential `toml:"credentials,omitempty"`
		} `toml:"container-registry,omitempty"`
		PKI map[string]certBundle `toml:"pki,omitempty"`
		NTP struct {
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

type kubernetes struct {
	clusterfile.BottlerocketKubelet
	CPUManagerOptions  []string            `toml:"cpu-manager-policy-options,omitempty"`
	StandaloneMode     bool                `toml:"standalone-mode"`
	AuthenticationMode string              `toml:"authentication-mode"`
	ServerTLSBootstrap bool                `toml:"server-tls-bootstrap"`
	PauseImage         string              `toml:"pod-infra-container-image,omitempty"`
	NodeIP             string              `toml:"node-ip"`
	ProviderID         string              `toml:"provider-id,omitempty"`
	Labels             map[string]string   `toml:"node-labels,omitempty"`
	Taints             map[string][]string `toml:"node-taints,omitempty"`
}

type mirror struct {
	Registry  string   `toml:"registry"`
	Endpoints []string `toml:"endpoint"`
}

type credential struct {
	Registry string `toml:"registry"`
	Username string `toml:"username"`
	Password string `toml:"password"`
}

type certBundle struct {
	Data    string `toml:"data"`
	Trusted bool   `toml:"trusted"`
}

func trusted(pem string) certBundle {
	return certBundle{Data: base64.StdEncoding.EncodeToString([]byte(pem)), Trusted: true}
}

// settingsOf returns the settings that all of a group's nodes share.
func settingsOf(cluster *clusterfile.Cluster, group clusterfile.NodeGroup, options Options) (config document, err error) {
	s := &config.Settings
	s.HostContainers.Bootstrap = hostContainer{Enabled: true, Superpowered: true, Source: options.BootstrapImage}
	if s.HostContainers.Admin, err = adminContainer(group.Users, options.AdminImage); err != nil {
		return config, err
	}
	s.Kubernetes = kubernetesOf(group)
	s.Kubernetes.PauseImage = options.PauseImage
	s.NTP.Servers, s.Kernel.Sysctls = group.NTPServers, group.Sysctls
	s.Boot.KernelParameters, s.Boot.RebootToReconcile = group.KernelParameters, len(group.KernelParameters) > 0
	s.PKI = map[string]certBundle{}
	for name, pem := range group.CertBundles {
		s.PKI[name] = trusted(pem)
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

func kubernetesOf(group clusterfile.NodeGroup) kubernetes {
	// The kubelet runs alone until the bootstrap container attaches it to the cluster.
	k := kubernetes{BottlerocketKubelet: group.BottlerocketKubelet, StandaloneMode: true, AuthenticationMode: "tls", Labels: group.Labels}
	if k.ClusterDomain == "" {
		k.ClusterDomain = "cluster.local"
	}
	for _, option := range slices.Sorted(maps.Keys(k.CPUManagerPolicyOptions)) {
		if k.CPUManagerPolicyOptions[option] == "true" {
			k.CPUManagerOptions = append(k.CPUManagerOptions, option)
		}
	}
	return k
}
