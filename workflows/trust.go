package workflows

import (
	"cmp"
	"crypto"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/ingot/ingot/internal/base/privatefile"
)

// identity is how the admin machine proves itself to agents. Only the key
// lasts: agents pin it and ignore the certificate, since their clock may be wrong.
type identity struct {
	certificate tls.Certificate
	fingerprint [sha256.Size]byte
	keyPEM      []byte
}

func loadIdentity(options Options) (_ identity, err error) {
	keyPEM := options.Key
	if keyPEM == nil {
		if keyPEM, err = loadOrMakeKey(options.KeyFile); err != nil {
			return identity{}, err
		}
	}
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return identity{}, fmt.Errorf("%w; put it back from a copy, or delete it to get a new one, "+
			"after which machines that are in HookOS must netboot again", err)
	}
	signer, ok := key.(crypto.Signer)
	if !ok {
		return identity{}, errors.New("the key cannot sign")
	}
	leaf, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "ingot"}, signer)
	if err != nil {
		return identity{}, err
	}
	return identity{
		certificate: tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: signer},
		fingerprint: sha256.Sum256(leaf.RawSubjectPublicKeyInfo),
		keyPEM:      keyPEM,
	}, nil
}

func loadOrMakeKey(keyFile string) ([]byte, error) {
	keyPEM, err := os.ReadFile(keyFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if len(keyPEM) > 0 {
		// A copy of the file may have lost its mode. One that is not ours to change serves as it is.
		_ = os.Chmod(keyFile, 0o600)
		return keyPEM, nil
	}
	keyPEM, err = keyutil.MakeEllipticPrivateKeyPEM()
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(keyFile), 0o700)); err != nil {
		return nil, err
	}
	return keyPEM, privatefile.Write(keyFile, keyPEM)
}

// firstBootToken is derived and not stored, so that asking for a seed twice
// gives the same one.
func (i identity) firstBootToken(workflow types.UID, mac net.HardwareAddr) string {
	signature := hmac.New(sha256.New, i.keyPEM)
	signature.Write([]byte("first boot " + string(workflow) + " " + mac.String()))
	return hex.EncodeToString(signature.Sum(nil))
}

func digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// nonces holds one nonce for each machine that has netbooted. They are not
// stored: an agent whose nonce was lost in a restart boots again for a new one.
type nonces struct {
	mu    sync.Mutex
	byMAC map[string]*nonce
}

type nonce struct {
	secret string
	// spentOn is what the nonce bought. The same purchase may be repeated.
	spentOn string
	// used is set once the machine has shown it, even if there was nothing to buy.
	used bool
}

func (n *nonces) issue(mac net.HardwareAddr) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.byMAC == nil {
		n.byMAC = map[string]*nonce{}
	}
	secret := rand.Text()
	n.byMAC[mac.String()] = &nonce{secret: secret}
	return secret
}

// find returns nil unless secret is the machine's nonce. Its caller holds the lock.
func (n *nonces) find(mac net.HardwareAddr, secret string) *nonce {
	issued := n.byMAC[mac.String()]
	if issued == nil || subtle.ConstantTimeCompare([]byte(issued.secret), []byte(secret)) != 1 {
		return nil
	}
	return issued
}

// firstUse tells whether secret is the machine's nonce and has not been shown before, which holds once in each boot.
func (n *nonces) firstUse(mac net.HardwareAddr, secret string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	issued := n.find(mac, secret)
	if issued == nil || issued.used {
		return false
	}
	issued.used = true
	return true
}

// spend tells whether secret is the machine's nonce and is good for purchase.
func (n *nonces) spend(mac net.HardwareAddr, secret, purchase string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	issued := n.find(mac, secret)
	if issued == nil {
		return false
	}
	issued.used, issued.spentOn = true, cmp.Or(issued.spentOn, purchase)
	return issued.spentOn == purchase
}

// Fingerprint is the SHA-256 digest of the public key that agents must pin.
func (srv *agentServer) Fingerprint() [32]byte { return srv.identity.fingerprint }

// IssueNonce returns a secret with which the machine can enrol once. It voids that machine's earlier one.
func (srv *agentServer) IssueNonce(mac net.HardwareAddr) string {
	srv.signs.note(mac)
	srv.netbooted.note(mac, "")
	return srv.nonces.issue(mac)
}
