package management

import (
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// Endpoint is an address of this host and a TCP port. Either may be zero.
type Endpoint struct {
	Address netip.Addr
	Port    uint16
}

// ParseEndpoint reads ADDRESS, ADDRESS:PORT, or nothing.
func ParseEndpoint(text string) (Endpoint, error) {
	both, _ := netip.ParseAddrPort(text) // The check below covers both forms.
	alone, _ := netip.ParseAddr(text)
	e := Endpoint{cmp.Or(both.Addr(), alone), both.Port()}
	if text != "" && (!e.Address.IsValid() || e.Address.IsUnspecified()) {
		return Endpoint{}, fmt.Errorf("%q is not an address that the API server could call: give one of this host's, such as 192.0.2.5 or 192.0.2.5:9443", text)
	}
	return e, nil
}

func (e Endpoint) String() string { return netip.AddrPortFrom(e.Address, e.Port).String() }

// orDefault takes the address from which this host reaches the API server.
func (e Endpoint) orDefault(config *rest.Config) (Endpoint, error) {
	if e.Port = cmp.Or(e.Port, uint16(webhook.DefaultPort)); e.Address.IsValid() {
		return e, nil
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return e, err
	}
	// This looks up the route, and sends nothing.
	route, err := net.Dial("udp", net.JoinHostPort(server.Hostname(), "443"))
	if err != nil {
		return e, fmt.Errorf("finding this host's address towards the API server: %w; name it with --webhook-address", err)
	}
	defer route.Close()
	e.Address = route.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
	return e, nil
}

// certify returns a certificate for address that is its own authority, and that in PEM.
// Each leader signs a new one, so none comes near its end.
func certify(address netip.Addr, keyPEM []byte) (certificate tls.Certificate, caBundle []byte, err error) {
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	signer, signs := key.(crypto.Signer)
	if !signs {
		return certificate, nil, errors.Join(errors.New("the key cannot sign"), err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "ingot-webhooks"}, IPAddresses: []net.IP{address.AsSlice()},
		// The API server's clock may be behind.
		NotBefore: time.Now().AddDate(0, 0, -1), NotAfter: time.Now().AddDate(10, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, signer.Public(), signer)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: signer}, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), err
}
