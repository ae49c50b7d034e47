package bmc

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"
)

func fingerprintOf(certificate []byte) string { return fmt.Sprintf("%x", sha256.Sum256(certificate)) }

// pinAddress returns the HOST:PORT of the certificate to pin. It is empty if a CA vouches
// for the certificate, or if the BMC is not known to serve HTTPS on any port.
func (b BMC) pinAddress() string {
	scheme, port, isUsual := b.redfishPort()
	if scheme == "http" {
		if !isUsual {
			return ""
		}
		// A pin still holds when the address is given as an http:// URL.
		port = usualHTTPSPort
	}
	if !b.connection.InsecureTLS || !b.tries(byRedfish) {
		return ""
	}
	return net.JoinHostPort(strings.ToLower(b.Host()), strconv.Itoa(port))
}

// IsPinned reports whether a certificate of the BMC has been recorded.
func (b BMC) IsPinned() bool { return b.pin.SHA256 != "" }

// ShowsPin reports whether the BMC has a pinned certificate, and shows that one now.
func (b BMC) ShowsPin(ctx context.Context) bool {
	return b.IsPinned() && b.checkBefore(ctx, false) == nil
}

// shownCertificate returns the fingerprint of whoever answers at pinAddress, and sends it nothing.
func (b BMC) shownCertificate(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, b.patience.answer)
	defer cancel()
	_, port, _ := net.SplitHostPort(b.pinAddress())
	way := "Redfish on TCP " + port
	plain, err := (&net.Dialer{Timeout: b.patience.connect}).DialContext(ctx, "tcp", b.pinAddress())
	if err != nil {
		return "", b.unanswered(way, &url.Error{Err: err})
	}
	connection := tls.Client(plain, &tls.Config{ServerName: b.Host(), InsecureSkipVerify: true, CipherSuites: cipherSuites()})
	defer connection.Close()
	if err := connection.HandshakeContext(ctx); err != nil {
		return "", b.unanswered(way, &url.Error{Err: err})
	}
	return fingerprintOf(connection.ConnectionState().PeerCertificates[0].Raw), nil
}

// Pin records the BMC's certificate if this is the first contact. Each action does so
// too: Pin is for a caller that closes the store before it acts.
func (b *BMC) Pin(ctx context.Context) error {
	if scheme, _, _ := b.redfishPort(); b.IsPinned() || scheme == "http" || b.pinAddress() == "" {
		return nil
	}
	shown, err := b.shownCertificate(ctx)
	if err != nil {
		return err
	}
	// Another command may have had its first contact meanwhile.
	held, err := b.pins.offer(ctx, b.pinAddress(), pin{SHA256: shown, Since: time.Now().UTC()})
	if err == nil {
		b.pin = held
	}
	return err
}

// Trust pins the certificate that the BMC shows now, and returns its fingerprint with the one
// before. If wanted is not empty, the certificate must have that fingerprint. It does not log in.
func (b BMC) Trust(ctx context.Context, wanted string) (before, now string, err error) {
	if b.pinAddress() == "" {
		return "", "", b.fail(Unsupported, "has no certificate to pin",
			"it is reached without TLS, or its Machine has insecureTLS: false, which leaves the certificate to a CA")
	}
	shown, err := b.shownCertificate(ctx)
	if err != nil {
		return "", "", err
	}
	if wanted != "" && !strings.EqualFold(strings.ReplaceAll(wanted, ":", ""), shown) {
		return "", "", b.fail(CertificateChanged, fmt.Sprintf("shows the certificate %s, not %.100q", shown, wanted),
			"nothing was accepted: find out who answers at that address")
	}
	_, err = b.pins.offer(ctx, b.pinAddress(), b.pin.replacedBy(shown))
	return b.pin.SHA256, shown, err
}

// checkBefore guards a protocol that has no certificate of its own, for a BMC that has a pin.
// A stranger at its address could simply keep the HTTPS port closed, so silence there lets
// only the user's first choice of protocol through, and no fallback.
func (b BMC) checkBefore(ctx context.Context, isFirstChoice bool) error {
	if !b.IsPinned() {
		return nil
	}
	shown, err := b.shownCertificate(ctx)
	if err == nil {
		return b.checkPin(shown)
	}
	if isFirstChoice {
		return nil
	}
	return err
}

func (b BMC) checkPin(shown string) error {
	if shown == b.pin.SHA256 {
		return nil
	}
	accept := fmt.Sprintf("ingot power trust %s --fingerprint %s", b.trustArguments, shown)
	if secrets, isStored := b.pins.(pinSecrets); isStored && b.trustArguments == "" {
		key := secrets.key(b.pinAddress())
		accept = fmt.Sprintf("kubectl delete secret -n %s %s", key.Namespace, key.Name)
	}
	return b.fail(CertificateChanged,
		fmt.Sprintf("shows a certificate with the SHA-256 fingerprint %s, not the pinned %s, so it gets no login",
			shown, b.pin.SHA256),
		"if the BMC was reset, replaced or given a new certificate, run `"+accept+"`")
}

// tlsConfig checks every connection, since each request has its own.
func (b BMC) tlsConfig() *tls.Config {
	config := &tls.Config{CipherSuites: cipherSuites()}
	if b.connection.InsecureTLS {
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return b.checkPin(fingerprintOf(state.PeerCertificates[0].Raw))
		}
	}
	return config
}

// certificateFault returns the failure in err that is the certificate's, or nil.
func (b BMC) certificateFault(err error) error {
	if changed, ok := errors.AsType[*Error](err); ok {
		return changed
	}
	if refused, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return b.fail(CertificateRefused,
			fmt.Sprintf("shows a certificate that this host does not trust (%s), so it gets no login", b.quote(refused.Err.Error())),
			"add its CA to this host's, or set insecureTLS: true in the Machine, which pins the certificate that it shows first")
	}
	return nil
}
