package apiserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/netip"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"
)

// identity is what a kubeconfig depends on, and so must survive a restart.
type identity struct {
	FormatVersion int    `json:"formatVersion"`
	Port          uint16 `json:"port"`
	Token         string `json:"token"`
	Certificate   string `json:"certificate"`
	Key           string `json:"key"`
	// Migrating is set until the objects have this format too.
	Migrating bool `json:"migrating,omitempty"`
}

func newIdentity() (identity, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return identity{}, err
	}
	// Clients trust this one certificate, so dates would add nothing but a way
	// for an old folder or a wrong clock to fail.
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "ingot"},
		IPAddresses: []net.IP{identity{}.address().Addr().AsSlice()},
		NotBefore:   time.Unix(0, 0),
		NotAfter:    time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return identity{}, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return identity{
		FormatVersion: formatVersion,
		Token:         rand.Text(),
		Certificate:   string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		Key:           string(keyPEM),
	}, err
}

func (i identity) usable() bool {
	_, err := i.certificate()
	return err == nil && i.FormatVersion > 0 && i.Token != ""
}

func (i identity) certificate() (tls.Certificate, error) {
	return tls.X509KeyPair([]byte(i.Certificate), []byte(i.Key))
}

func (i identity) address() netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), i.Port)
}

func (i identity) restConfig() *rest.Config {
	return &rest.Config{
		Host:               "https://" + i.address().String(),
		BearerToken:        i.Token,
		TLSClientConfig:    rest.TLSClientConfig{CAData: []byte(i.Certificate)},
		QPS:                -1,
		DisableCompression: true,
	}
}
