package nodesettings

import (
	_ "embed"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/ingot/ingot/internal/input/clusterfile"
)

const (
	containerdConfig = "/etc/containerd/config.toml"
	hostsFolder      = "/etc/containerd/certs.d"
	// everyRegistry is the folder that containerd reads for a registry that has none.
	everyRegistry = "_default"

	mirrorScriptPath = ownFolder + "/use-mirror.sh"
	mirrorLoginPath  = ownFolder + "/mirror-login.toml"
)

//go:embed use-mirror.sh
var mirrorScript []byte

// hostsFile is containerd's hosts.toml. Server is tried after the hosts, and is the
// registry itself if it is left out.
type hostsFile struct {
	Server string                `toml:"server,omitempty"`
	Hosts  map[string]mirrorHost `toml:"host"`
}

type mirrorHost struct {
	Capabilities []string `toml:"capabilities"`
	CA           string   `toml:"ca,omitempty"`
	SkipVerify   bool     `toml:"skip_verify,omitempty"`
	OverridePath bool     `toml:"override_path,omitempty"`
}

func (n *node) addMirror(mirror *clusterfile.RegistryMirror) error {
	host := mirrorHost{Capabilities: []string{"pull", "resolve"}, SkipVerify: mirror.InsecureSkipVerify && !mirror.PlainHTTP}
	if mirror.CACert != "" {
		host.CA = path.Join(hostsFolder, mirror.Address(), "ca.crt")
		n.write(host.CA, "0644", []byte(mirror.CACert))
	}
	files := hostsFiles(mirror, host)
	for _, registry := range slices.Sorted(maps.Keys(files)) {
		text, err := toml.Marshal(files[registry])
		if err != nil {
			return err
		}
		n.write(path.Join(hostsFolder, registry, "hosts.toml"), "0644", text)
	}
	if mirror.Username != "" {
		// A header in hosts.toml would not do for a registry that hands out tokens.
		login, err := toml.Marshal(map[string]string{"username": mirror.Username, "password": mirror.Password})
		if err != nil {
			return err
		}
		table := fmt.Sprintf("[plugins.\"PLUGIN\".registry.configs.%q.auth]\n", mirror.Address())
		n.writeSecret(mirrorLoginPath, "0600", append([]byte(table), login...), []byte(table+mirror.Username))
	}
	n.write(mirrorScriptPath, "0755", mirrorScript)
	n.before(fmt.Sprintf("%s %s %s %s || exit 1", mirrorScriptPath, containerdConfig, hostsFolder, mirrorLoginPath))
	return nil
}

// hostsFiles returns the file of each registry's folder.
func hostsFiles(mirror *clusterfile.RegistryMirror, host mirrorHost) map[string]hostsFile {
	url, usualPort := "https://"+mirror.Address(), 443
	if mirror.PlainHTTP {
		url, usualPort = "http://"+mirror.Address(), 80
	}
	// An image may also name the mirror itself.
	own := hostsFile{Server: url, Hosts: map[string]mirrorHost{url: host}}
	files := map[string]hostsFile{mirror.Address(): own}
	if mirror.Port == usualPort {
		files[mirror.Host] = own
	}
	if len(mirror.Namespaces) == 0 {
		files[everyRegistry] = hostsFile{Hosts: own.Hosts}
	}
	host.OverridePath = true
	for _, n := range mirror.Namespaces {
		files[n.Registry] = hostsFile{Hosts: map[string]mirrorHost{url + path.Join("/v2", n.Namespace): host}}
	}
	return files
}
