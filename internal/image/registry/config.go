// Package registry reads from OCI registries with the user's credentials, CA and
// mirrors, and says which flag mends a failure.
package registry

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/ingot/ingot/internal/base/redact"
)

// Flags are the values of the registry flags, as the user typed them.
type Flags struct {
	// AuthFile is a Docker config.json.
	AuthFile string
	// CAFile holds certificates to trust besides the system's.
	CAFile string
	// Mirrors are REGISTRY=URL.
	Mirrors []string
	// Insecure are the hosts that may speak plain HTTP or show any certificate.
	Insecure []string
}

// Config says how to reach registries. Its zero value reaches public ones.
type Config struct {
	logins   *configfile.ConfigFile
	roots    *x509.CertPool
	mirrors  map[string]*url.URL
	insecure map[string]bool
}

// Load reads the files that the flags name, and reports every fault in them.
func Load(flags Flags) (Config, error) {
	c := Config{mirrors: map[string]*url.URL{}, insecure: map[string]bool{}}
	faults := []error{c.loadLogins(flags.AuthFile), c.loadRoots(flags.CAFile)}
	for _, mirror := range flags.Mirrors {
		faults = append(faults, c.addMirror(mirror))
	}
	for _, host := range flags.Insecure {
		if strings.Contains(host, "@") {
			faults = append(faults, errors.New("--insecure-registry takes no credentials: put the login into the file of --registry-auth"))
			continue
		}
		registry, err := name.NewRegistry(host, name.StrictValidation)
		if err != nil {
			faults = append(faults, fmt.Errorf("--insecure-registry %q is not a host: give HOST or HOST:PORT, as in an image's name", redact.URL(host)))
		}
		c.insecure[registry.Name()] = true
	}
	return c, errors.Join(faults...)
}

func (c *Config) loadLogins(path string) error {
	if path == "" {
		return nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("--registry-auth: %w", err)
	}
	// The parser's error could quote a part of a password.
	if c.logins, err = config.LoadFromReader(bytes.NewReader(content)); err != nil || !c.logins.ContainsAuth() {
		return fmt.Errorf("--registry-auth %s is not a Docker config.json with logins: name the file that `docker login` writes", path)
	}
	return nil
}

func (c *Config) loadRoots(path string) error {
	if path == "" {
		return nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("--registry-ca: %w", err)
	}
	if err := c.trust(content); err != nil {
		return fmt.Errorf("--registry-ca %s %w", path, err)
	}
	return nil
}

// trust leaves the pool that copies of c share as it is. Its errors lack their subject.
func (c *Config) trust(certificates []byte) (err error) {
	if c.roots != nil {
		c.roots = c.roots.Clone()
	} else if c.roots, err = x509.SystemCertPool(); err != nil {
		return fmt.Errorf("cannot be added to the system's certificates: %w", err)
	}
	if !c.roots.AppendCertsFromPEM(certificates) {
		return errors.New("holds no certificate: name a PEM file, with a line -----BEGIN CERTIFICATE-----")
	}
	return nil
}

func (c *Config) addMirror(text string) error {
	if strings.Contains(text, "@") {
		return errors.New("--registry-mirror takes no credentials: put the mirror's login into the file of --registry-auth")
	}
	from, to, _ := strings.Cut(text, "=")
	registry, registryErr := name.NewRegistry(from, name.StrictValidation)
	mirror, err := url.Parse(to)
	if registryErr != nil || err != nil || mirror.Host == "" || mirror.Scheme != "http" && mirror.Scheme != "https" || strings.ContainsAny(to, "?#") {
		return fmt.Errorf("--registry-mirror %q is not REGISTRY=URL, such as registry.example.com=https://mirror.example.com/prefix", redact.URL(text))
	}
	// containerd's users write the API's own /v2 before the prefix.
	mirror.Path = strings.Trim(strings.TrimPrefix(mirror.Path+"/", "/v2/"), "/")
	if _, err := name.NewRepository("registry.example.com/" + mirror.Path + "/image"); err != nil {
		return fmt.Errorf("--registry-mirror %q has a path that no repository can have: use lower-case letters, digits and _-./", text)
	}
	if c.mirrors[registry.Name()] != nil {
		return fmt.Errorf("--registry-mirror names %s twice: give one mirror for each registry", from)
	}
	c.mirrors[registry.Name()] = mirror
	return nil
}

// login returns what the auth file has for a host, which may be nothing.
func (c Config) login(host string) (authn.AuthConfig, error) {
	if c.logins == nil {
		return authn.AuthConfig{}, nil
	}
	key := host
	if host == name.DefaultRegistry {
		key = authn.DefaultAuthKey
	}
	found, err := c.logins.GetAuthConfig(key)
	if err != nil {
		return authn.AuthConfig{}, fmt.Errorf("the credential helper that the file of --registry-auth names has failed for %s: %w", host, err)
	}
	return authn.AuthConfig{Username: found.Username, Password: found.Password, IdentityToken: found.IdentityToken, RegistryToken: found.RegistryToken}, nil
}
