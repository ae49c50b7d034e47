package lab

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/ingot/ingot/internal/bmc/virtual"
)

// MaxBMCs is how many machines have a default address for their BMC.
const MaxBMCs = 50

const (
	firstBMCHost = 201
	httpsPort    = 443
)

func (b BMC) withDefaults(index int) BMC {
	if !b.Address.IsValid() && index < MaxBMCs {
		address := Subnet().Addr().As4()
		address[3] = firstBMCHost + byte(index)
		b.Address = netip.AddrFrom4(address)
	}
	b.Username, b.Password = cmp.Or(b.Username, "admin"), cmp.Or(b.Password, rand.Text())
	return b
}

// bmcHost is a name that no Host can have.
func bmcHost(m Machine) string { return m.Name + ".bmc" }

// serveBMC answers Redfish on host for as long as the supervisor runs.
func (v *vm) serveBMC(host namespace) error {
	certificate, err := selfSigned()
	if err != nil {
		return err
	}
	var listener net.Listener
	err = host.do(func() (err error) {
		listener, err = net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(v.BMC.Address, httpsPort)))
		return err
	})
	if err != nil {
		return fmt.Errorf("starting its BMC: %w", err)
	}
	v.bmc = virtual.New(v, v.Firmware != BIOS, v.BMC.Username, v.BMC.Password)
	server := &http.Server{Handler: v.bmc, ReadHeaderTimeout: time.Minute, TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}}}
	go func() { _ = server.ServeTLS(listener, "", "") }()
	return nil
}

// selfSigned returns a certificate that nobody trusts, as a BMC has from its factory.
func selfSigned() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{DNSNames: []string{"bmc"}, NotBefore: time.Now(), NotAfter: time.Now().AddDate(10, 0, 0)}
	template.Subject.CommonName = "bmc"
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
