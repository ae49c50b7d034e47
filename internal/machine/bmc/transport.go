package bmc

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
)

// maxAnswer is far more than a Redfish resource takes.
const maxAnswer = 1 << 20

// httpClient talks to endpoint alone, and never through a proxy.
func (b BMC) httpClient(endpoint *url.URL) *http.Client {
	return &http.Client{Timeout: b.patience.answer, Transport: confined{endpoint, &http.Transport{
		DialContext:       (&net.Dialer{Timeout: b.patience.connect}).DialContext,
		TLSClientConfig:   b.tlsConfig(),
		DisableKeepAlives: true,
		// A web server that compresses an answer changes its ETag, which the BMC then does not know.
		DisableCompression: true,
	}}}
}

// cipherSuites adds to Go's own the AES suites that older BMCs are limited to, above all those
// with RSA key exchange. A BMC that has a better one still takes that.
func cipherSuites() (ids []uint16) {
	for _, suite := range tls.CipherSuites() {
		ids = append(ids, suite.ID)
	}
	for _, suite := range tls.InsecureCipherSuites() {
		if strings.Contains(suite.Name, "_AES_") {
			ids = append(ids, suite.ID)
		}
	}
	return ids
}

// confined keeps a BMC's links and redirects from leading its login elsewhere.
type confined struct {
	endpoint *url.URL
	next     http.RoundTripper
}

func (c confined) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != c.endpoint.Scheme || authority(request.URL) != authority(c.endpoint) {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, fmt.Errorf("it points to %s://%s instead", request.URL.Scheme, request.URL.Host)
	}
	response, err := c.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	}
	return response, err
}

// authority is an address's host, with its port only if that is unusual.
func authority(address *url.URL) string {
	usual := usualHTTPSPort
	if address.Scheme == "http" {
		usual = usualHTTPPort
	}
	return strings.TrimSuffix(address.Host, fmt.Sprintf(":%d", usual))
}

// unanswered explains a request to which no HTTP answer came.
func (b BMC) unanswered(way string, failed *url.Error) error {
	if dialing, ok := errors.AsType[*net.OpError](failed); ok && dialing.Op == "dial" {
		return b.unreachable(way, causeOf(dialing))
	}
	if failed.Timeout() {
		return b.slow(way)
	}
	return b.unreachable(way, failed.Err.Error())
}

// causeOf says in a few words why nothing came back.
func causeOf(err error) string {
	if errors.As(err, new(*net.DNSError)) {
		return "its name cannot be looked up"
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return call.Err.Error()
	}
	return "no answer"
}
