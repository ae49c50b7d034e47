package certificates

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/netip"
	"time"
)

// Expiry returns when the certificate of the API server at address expires. kubeadm
// makes and renews a node's others at the same time.
func Expiry(ctx context.Context, address netip.AddrPort) (time.Time, error) {
	// Nothing is sent, and an expired certificate must be read too.
	connection, err := (&tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}}).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return time.Time{}, err
	}
	defer connection.Close()
	return connection.(*tls.Conn).ConnectionState().PeerCertificates[0].NotAfter, nil
}

// Ready tells whether the API server at address is ready, whatever its certificate.
func Ready(ctx context.Context, address netip.AddrPort) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address.String()+"/readyz", nil)
	if err != nil {
		return false
	}
	client := http.Client{Timeout: 15 * time.Second, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	response, err := client.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	// One that takes no anonymous requests has at least started.
	return response.StatusCode < http.StatusInternalServerError
}
