package registry

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/ingot/ingot/internal/base/arch"
)

const answerLimit = 20 * time.Second

// Access is what one call adds to a Config. It is meant for the registry that
// the reference names, so a mirror gets none of it.
type Access struct {
	Username, Password string
	// SkipVerify accepts any certificate.
	SkipVerify bool
	// Arch chooses a disk image among those of an index. Empty means amd64.
	Arch arch.Arch
	// PlainHTTP lets the registry do without TLS.
	PlainHTTP bool
	// CACert holds, as PEM, certificates to trust besides the Config's.
	CACert string
}

// route is the way to one reference: the host that serves it, and on what terms.
type route struct {
	ref      name.Reference
	mirrored bool
	login    authn.AuthConfig
	// scheme is the only one that the host may speak, or empty for either.
	scheme string
	// toHost differs from toOthers, such as a token or storage service, in whom it trusts.
	toHost, toOthers http.RoundTripper
}

func (c Config) route(reference string, access Access) (*route, error) {
	ref, err := name.ParseReference(reference)
	if err != nil {
		// The parser's error would quote a password in the reference.
		return nil, errors.New("it is not a valid reference: write HOST/REPOSITORY:TAG or HOST/REPOSITORY@sha256:DIGEST in lower case, and put credentials into the file of --registry-auth")
	}
	r := &route{scheme: "https"}
	host, repository := ref.Context().RegistryStr(), ref.Context().RepositoryStr()
	if mirror := c.mirrors[host]; mirror != nil {
		host, repository = mirror.Host, strings.TrimPrefix(mirror.Path+"/"+repository, "/")
		r.mirrored, r.scheme, access = true, mirror.Scheme, Access{}
	} else if c.insecure[host] || access.PlainHTTP || isLoopback(host) {
		r.scheme = ""
	}
	var options []name.Option
	if r.scheme != "https" {
		options = append(options, name.Insecure)
	}
	registry, err := name.NewRegistry(host, options...)
	if err != nil {
		return nil, err
	}
	r.ref = registry.Repo(repository).Tag(ref.Identifier())
	if _, pinned := ref.(name.Digest); pinned {
		r.ref = registry.Repo(repository).Digest(ref.Identifier())
	}
	if access.CACert != "" {
		if err := c.trust([]byte(access.CACert)); err != nil {
			return nil, fmt.Errorf("the CA of %s %w", host, err)
		}
	}
	r.toHost, r.toOthers = c.transport(c.insecure[host] || access.SkipVerify), c.transport(access.SkipVerify)
	if r.login = (authn.AuthConfig{Username: access.Username, Password: access.Password}); r.anonymous() {
		r.login, err = c.login(registry.Name())
	}
	return r, err
}

func isLoopback(host string) bool {
	hostname := (&url.URL{Host: host}).Hostname()
	address, _ := netip.ParseAddr(hostname) // A name gives an address that is not loopback.
	return hostname == "localhost" || address.IsLoopback()
}

func (c Config) transport(skipVerify bool) http.RoundTripper {
	return &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           remote.DefaultTransport.(*http.Transport).DialContext,
		TLSClientConfig:       &tls.Config{RootCAs: c.roots, InsecureSkipVerify: skipVerify},
		TLSHandshakeTimeout:   answerLimit,
		ResponseHeaderTimeout: answerLimit,
		// A route is used for one image, and nobody closes it.
		DisableKeepAlives: true,
	}
}

func (r *route) host() string { return r.ref.Context().RegistryStr() }

func (r *route) anonymous() bool { return r.login == authn.AuthConfig{} }

func (r *route) authenticator() authn.Authenticator {
	if r.anonymous() {
		return authn.Anonymous
	}
	return authn.FromConfig(r.login)
}

// RoundTrip holds the library to the scheme. By itself it would fall back to
// plain HTTP, password and all, for any host with a private address.
func (r *route) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Host != r.host() {
		return r.toOthers.RoundTrip(request)
	}
	if r.scheme != "" && request.URL.Scheme != r.scheme {
		return nil, fmt.Errorf("only %s is allowed", r.scheme)
	}
	return r.toHost.RoundTrip(request)
}

// ErrNotFound says that a registry has answered, and lacks the image.
var ErrNotFound = errors.New("not found")

// explain names the flag that mends a failure. It repeats nothing of a
// registry's answer, which could echo the credentials.
func (r *route) explain(err error) error {
	who := "the registry " + r.host()
	if r.mirrored {
		who = "the mirror " + r.host()
	}
	status := 0
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		status = refusal.StatusCode
	}
	denied := status == http.StatusUnauthorized || status == http.StatusForbidden
	untrusted, _ := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted != nil:
		return fmt.Errorf("the certificate of %s is not trusted (%w): pass its CA with --registry-ca FILE, or accept any with --insecure-registry %s", who, untrusted.Err, r.host())
	case denied && r.anonymous():
		return fmt.Errorf("%s wants a login, or has no such repository: check the name, or pass --registry-auth with a Docker config.json that has an entry for %s", who, r.host())
	case denied:
		return fmt.Errorf("%s refused the login: check the user and password, from --registry-auth or the action, and that they may pull %s", who, r.ref.Context().RepositoryStr())
	case status == http.StatusNotFound && r.mirrored:
		return fmt.Errorf("%s is %w: copy the image to the mirror, or check the path in --registry-mirror", r.ref, ErrNotFound)
	case status == http.StatusNotFound:
		return fmt.Errorf("it is %w on %s: check the name and the tag, or name a registry that has it with --registry-mirror %s=URL", ErrNotFound, who, r.host())
	case status == http.StatusBadRequest && r.scheme == "http":
		return fmt.Errorf("%s refuses plain HTTP: write https:// in --registry-mirror", who)
	case status != 0:
		return fmt.Errorf("%s answered %d %s: try again later, and check that it is an OCI registry", who, status, http.StatusText(status))
	case errors.Is(err, http.ErrSchemeMismatch) && r.mirrored:
		return fmt.Errorf("%s speaks plain HTTP, not HTTPS: write http:// in --registry-mirror", who)
	case errors.Is(err, http.ErrSchemeMismatch) && r.scheme == "https":
		return fmt.Errorf("%s speaks plain HTTP, not HTTPS: allow that with --insecure-registry %s", who, r.host())
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("cannot reach %s (%w): check its name and this machine's network, or name one that can be reached with --registry-mirror", who, failure)
	}
	return fmt.Errorf("%s: %w", who, err)
}
