package bottlerocket

import (
	"net/url"
	"path"

	"github.com/ingot/ingot/internal/input/clusterfile"
)

type containerRegistry struct {
	Mirrors     []mirror     `toml:"mirrors,omitempty"`
	Credentials []credential `toml:"credentials,omitempty"`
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

func registryOf(m *clusterfile.RegistryMirror) (r containerRegistry) {
	endpoint := url.URL{Scheme: "https", Host: m.Address()}
	if m.PlainHTTP {
		endpoint.Scheme = "http"
	}
	// An image's name may start with the mirror's own address.
	r.Mirrors = []mirror{{m.Address(), []string{endpoint.String()}}}
	if len(m.Namespaces) == 0 {
		r.Mirrors = append(r.Mirrors, mirror{"*", []string{endpoint.String()}})
	}
	for _, n := range m.Namespaces {
		endpoint.Path = path.Join("/v2", n.Namespace)
		r.Mirrors = append(r.Mirrors, mirror{n.Registry, []string{endpoint.String()}})
	}
	if m.Username != "" {
		r.Credentials = []credential{{m.Address(), m.Username, m.Password}}
	}
	return r
}
