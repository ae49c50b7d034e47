package preflight

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/redact"
	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/installer/installtemplate"
	"github.com/ingot/ingot/internal/netboot/boots"
	"github.com/ingot/ingot/internal/netboot/metadata"
)

const (
	urlPatience  = 5 * time.Second
	parallelURLs = 16
)

var (
	errLinkLocal    = errors.New("only a cloud answers at that address")
	errTinkerbellIP = errors.New("that is the tinkerbellIP, which nothing will hold")
	errNoSuchFile   = errors.New("the server answers 404 Not Found")
)

// templateURLs checks those that machines would call.
type templateURLs struct {
	*input.Inputs
	own netip.Addr
}

// TemplateURLs checks the URLs that the machines would call by their templates. own is the address at
// which this process is about to serve, and is zero if another serves already.
func TemplateURLs(ctx context.Context, files *input.Inputs, own netip.Addr) (findings finding.List) {
	t := templateURLs{files, own}
	var addresses []input.TemplateAddress
	for _, a := range files.Addresses {
		// Groups may share a template.
		if a.Group = ""; a.Use >= installtemplate.Metadata && !slices.Contains(addresses, a) {
			addresses = append(addresses, a)
		}
	}
	faults := make([]error, len(addresses))
	var calls errgroup.Group
	calls.SetLimit(parallelURLs)
	for i, a := range addresses {
		calls.Go(func() error {
			faults[i] = t.try(ctx, a)
			return nil
		})
	}
	_ = calls.Wait() // Each has kept its own error.

	hasMetadata := map[finding.Place]bool{}
	for i, a := range addresses {
		if a.Use == installtemplate.Metadata && faults[i] == nil {
			hasMetadata[a.At] = true
		}
	}
	for i, a := range addresses {
		if faults[i] != nil {
			findings.Add(t.describe(a, faults[i], hasMetadata[a.At]))
		}
	}
	return findings
}

// describe makes an error only of what is sure to fail. A machine may reach what this host does not, and a file may name what comes later.
func (t templateURLs) describe(a input.TemplateAddress, fault error, hasOtherMetadata bool) finding.Finding {
	problem := fmt.Sprintf("names %s: %v", redact.URL(a.Target), fault)
	if a.Use == installtemplate.Metadata {
		ingot := "the address of `ingot serve`"
		if t.own.IsValid() {
			ingot = t.own.String()
		}
		fix := fmt.Sprintf("name Ingot's metadata service, which is on port %d of %s", metadata.Ports[0], ingot)
		if hasOtherMetadata {
			return a.At.Warning(problem, "delete it, since the other URL serves")
		}
		return a.At.Error(problem+"; so the node would never get its user data", fix)
	}
	const fix = "correct the URL, or start its server"
	parsed, _ := url.Parse(a.Target) // One that does not parse has no fault.
	host, _ := netip.ParseAddr(parsed.Hostname())
	isNear := slices.ContainsFunc(t.Machines, func(m hardware.Machine) bool { return m.Address.Contains(host) })
	if a.Use == installtemplate.Called && (isNear || errors.Is(fault, errTinkerbellIP)) {
		return a.At.Error(problem, fix)
	}
	return a.At.Warning(problem, fix)
}

// try returns why a machine would get no answer.
func (t templateURLs) try(ctx context.Context, a input.TemplateAddress) error {
	parsed, err := url.Parse(a.Target)
	if err != nil || strings.ContainsAny(parsed.Host, "${") {
		return nil //nolint:nilerr // A shell has yet to fill it in.
	}
	host, _ := netip.ParseAddr(parsed.Hostname())
	isMetadata := a.Use == installtemplate.Metadata
	switch {
	case t.willServe(ctx, parsed, isMetadata):
		return nil
	case host.IsLinkLocalUnicast():
		return errLinkLocal
	case host.IsLoopback() || host.IsUnspecified() || parsed.Hostname() == "localhost":
		// That is the machine itself.
		return nil
	case !isMetadata && (t.isClusters(host) || t.Cluster.Proxy != nil && !host.IsValid()):
		// It answers once the cluster is there, or through the nodes' proxy.
		return nil
	}
	err = call(ctx, parsed, a.Use == installtemplate.Called)
	if err != nil && host.IsValid() && host == t.Cluster.TinkerbellIP && host != t.own && !errors.Is(err, errNoSuchFile) {
		return errTinkerbellIP
	}
	return err
}

// willServe tells whether the URL leads to a port that this process is about to open.
func (t templateURLs) willServe(ctx context.Context, address *url.URL, isMetadata bool) bool {
	port, _ := strconv.ParseUint(address.Port(), 10, 16) // None of Ingot's is a scheme's default.
	isOurs := slices.Contains(metadata.Ports, uint16(port)) || port == boots.HTTPPort && !isMetadata
	if !isOurs || !t.own.IsValid() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, urlPatience)
	defer cancel()
	hosts, _ := net.DefaultResolver.LookupNetIP(ctx, "ip4", address.Hostname()) // The call that follows tells why not.
	return slices.ContainsFunc(hosts, func(host netip.Addr) bool { return host.Unmap() == t.own })
}

func (t templateURLs) isClusters(host netip.Addr) bool {
	c := t.Cluster
	isMachines := slices.ContainsFunc(t.Machines, func(m hardware.Machine) bool { return m.Address.Addr() == host })
	return host.IsValid() && (isMachines || host == c.ControlPlane.Endpoint || c.ServiceCIDR.Contains(host))
}

// call sends no login and no query, since those could make a server act. With needsFile, the path must be there too.
func call(ctx context.Context, address *url.URL, needsFile bool) error {
	ctx, cancel := context.WithTimeout(ctx, urlPatience)
	defer cancel()
	bare := url.URL{Scheme: address.Scheme, Host: address.Host, Path: "/"}
	needsFile = needsFile && address.User == nil && address.RawQuery == "" && !strings.Contains(address.Path, "$")
	if needsFile {
		bare.Path = cmp.Or(address.Path, "/")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, bare.String(), nil)
	if err != nil {
		return redact.URLError(err)
	}
	response, err := (&http.Transport{Proxy: proxyForNames, DisableKeepAlives: true}).RoundTrip(request)
	if _, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err); isUntrusted {
		// The machine may trust what this host does not.
		return nil
	}
	if err != nil {
		return fmt.Errorf("nothing answers there (%w)", err)
	}
	defer response.Body.Close()
	if needsFile && response.StatusCode == http.StatusNotFound {
		return errNoSuchFile
	}
	return nil
}

// proxyForNames keeps a proxy from answering in place of a dead server on the machines' own network.
func proxyForNames(request *http.Request) (*url.URL, error) {
	if _, err := netip.ParseAddr(request.URL.Hostname()); err == nil {
		return nil, nil //nolint:nilnil // That is how a Transport is told to use none.
	}
	return http.ProxyFromEnvironment(request)
}
