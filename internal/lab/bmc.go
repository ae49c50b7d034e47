package lab

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/ingot/ingot/internal/base/privatefile"
	"github.com/ingot/ingot/internal/lab/virtual"
	"github.com/ingot/ingot/internal/machine/bmc"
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

func (b BMC) endpoint() netip.AddrPort { return netip.AddrPortFrom(b.Address, httpsPort) }

// bmcHost is a name that no Host can have.
func bmcHost(m Machine) string { return m.Name + ".bmc" }

// serveBMC answers Redfish on host for as long as the supervisor runs.
func (v *vm) serveBMC(host namespace) error {
	certificate, err := v.dir.bmcCertificate(v.Machine)
	if err != nil {
		return err
	}
	var listener net.Listener
	err = host.do(func() (err error) {
		listener, err = net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(v.BMC.endpoint()))
		return err
	})
	if err != nil {
		return fmt.Errorf("starting its BMC: %w", err)
	}
	v.bmcHost = host
	v.bmc = virtual.New(v, v.Firmware != BIOS, v.BMC.Username, v.BMC.Password, v.BMC.Traits...)
	server := &http.Server{Handler: v.bmc, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(tls.NewListener(listener, v.bmc.TLSConfig(certificate))) }()
	return nil
}

// bmcCertificate returns the certificate of a machine's BMC, which outlasts a restart of the lab.
// The lab vouches for a new one, in place of any that an earlier BMC at that address has shown.
func (f folder) bmcCertificate(m Machine) (tls.Certificate, error) {
	path := f.state(m.Name, "bmc.pem")
	if kept, err := tls.LoadX509KeyPair(path, path); err == nil {
		return kept, nil
	}
	text, err := virtual.NewCertificate(m.BMC.Traits...)
	if err != nil {
		return tls.Certificate{}, err
	}
	made, err := tls.X509KeyPair(text, text)
	if err != nil {
		return tls.Certificate{}, err
	}
	if err := bmc.PinFileIn(string(f)).Accept(m.BMC.endpoint().String(), made.Certificate[0]); err != nil {
		return tls.Certificate{}, err
	}
	return made, privatefile.Write(path, text)
}

// forgetBMCs leaves the pins of other BMCs, since the folder may be the user's own.
func (f folder) forgetBMCs(machines []Machine) error {
	for _, m := range machines {
		if m.BMC == nil {
			continue
		}
		if err := bmc.PinFileIn(string(f)).Forget(m.BMC.endpoint().String()); err != nil {
			return err
		}
	}
	return nil
}
