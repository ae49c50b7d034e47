package apiserver

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/ingot/ingot/internal/base/privatefile"
)

// ErrInUse is the error for a folder that a running server holds. That server
// answers through the folder's kubeconfig.
var ErrInUse = errors.New("in use by another ingot process")

const (
	// formatVersion covers the whole folder. Raise it when an older Ingot would
	// misread or damage what a newer one stores.
	formatVersion = 2
	identityFile  = "apiserver.json"
)

// folder is a state folder that this server alone holds.
type folder struct {
	dir      string
	lock     *flock.Flock
	identity identity
}

func openFolder(dir string) (*folder, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("making the state folder: %w", err)
	}
	f := &folder{dir: dir, lock: flock.New(filepath.Join(dir, "apiserver.lock"))}
	locked, err := f.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("locking the state folder: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("the state folder %s is %w; stop that process, or use another folder", dir, ErrInUse)
	}
	if err := f.readIdentity(); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

func (f *folder) close() error { return f.lock.Unlock() }

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *folder) readIdentity() error {
	content, err := os.ReadFile(f.path(identityFile))
	if errors.Is(err, fs.ErrNotExist) {
		f.identity, err = newIdentity()
		// Nothing else tells the format of a store whose identity was deleted, and a migration does no harm.
		_, absent := os.Stat(f.path(etcdDir))
		f.identity.Migrating = absent == nil
		return err
	}
	if err != nil {
		return err
	}
	// A newer format may change the other fields' types, so its version is
	// judged ahead of any complaint about them.
	err = json.Unmarshal(content, &f.identity)
	switch {
	case f.identity.FormatVersion > formatVersion:
		return fmt.Errorf("the state folder %s has format version %d, and this Ingot reads only up to %d; use a newer Ingot",
			f.dir, f.identity.FormatVersion, formatVersion)
	case err != nil || !f.identity.usable():
		return fmt.Errorf("%s is damaged; delete it to get a new port and credential, which loses no object", f.path(identityFile))
	}
	return nil
}

// listen takes the port of the last run if it is free, and records the one it got.
func (f *folder) listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", f.identity.address().String())
	if err != nil {
		f.identity.Port = 0
		if listener, err = net.Listen("tcp", f.identity.address().String()); err != nil {
			return nil, fmt.Errorf("opening a port for the API server: %w; check that the interface lo is up", err)
		}
	}
	f.identity.Port = listener.Addr().(*net.TCPAddr).AddrPort().Port()
	if err := f.writeIdentity(); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func (f *folder) writeIdentity() error {
	content, err := json.MarshalIndent(f.identity, "", "  ")
	if err != nil {
		return err
	}
	return privatefile.Write(f.path(identityFile), content)
}

func (f *folder) writeKubeconfig() error {
	const name = "ingot"
	config := f.identity.restConfig()
	content, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: Namespace}},
		CurrentContext: name,
	})
	if err != nil {
		return err
	}
	return privatefile.Write(f.path("kubeconfig"), content)
}
