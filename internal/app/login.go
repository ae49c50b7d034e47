package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/cluster/certificates"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/store/state"
)

// Login is what the command line says about logging in to nodes.
type Login struct {
	state.Location
	// SSHUser and SSHKey are empty for the cluster file's first user, and the generated key or ssh's own.
	SSHUser, SSHKey string
	// Fingerprints are those of host keys that the user vouches for, by the node's name.
	Fingerprints map[string]string
	// Confirm asks the user whether a node whose host key is unknown has this fingerprint.
	Confirm func(node, fingerprint string) bool
}

// To returns the way into a node of any of the store's clusters. It needs neither that cluster's API nor a running Ingot.
func (l Login) To(ctx context.Context, machine string) (_ certificates.Node, err error) {
	store, release, err := l.Open(ctx)
	if err != nil {
		return certificates.Node{}, err
	}
	defer func() { err = errors.Join(err, release()) }()
	states, err := readStates(ctx, store)
	for _, s := range states {
		if n := s.NodeNamed(machine); n != nil {
			return l.login(ctx, store, s, n)
		}
	}
	return certificates.Node{}, cmp.Or(err, fmt.Errorf("%s has no node %.80q: `ingot get hardware` shows those that it has", l.Describe(), machine))
}

func (l Login) login(ctx context.Context, store client.Reader, s *cluster.State, n *cluster.Node) (certificates.Node, error) {
	login := certificates.Node{
		Name: n.Hardware.Name, Address: n.Address(), Install: string(n.Owner.UID),
		User: l.SSHUser, Key: l.SSHKey, HostKeys: n.Hardware.Status.SSHHostKeys,
	}
	if userData := n.Hardware.Spec.UserData; userData != nil && !strings.Contains(*userData, "#cloud-config") {
		return login, fmt.Errorf("%s runs Bottlerocket, into which Ingot cannot log in", login.Name)
	}
	generated := filepath.Join(s.Name, nodesettings.SSHKeyFile)
	if _, err := os.Stat(generated); err == nil {
		login.Key = cmp.Or(login.Key, generated)
	}
	users, err := s.UsersOf(ctx, store, n)
	if err != nil {
		return login, err
	}
	if len(users) > 0 && login.User == "" {
		login.User = nodesettings.Unquote(users[0].Name)
	}
	err = l.settleHostKey(ctx, &login)
	return login, err
}

// settleHostKey goes by the user's flag, then by the agent's report, then by what was accepted before, and else asks.
func (l Login) settleHostKey(ctx context.Context, login *certificates.Node) (err error) {
	accepted := certificates.KnownHosts(filepath.Join(l.StateDir, "known_hosts"))
	vouched := l.Fingerprints[login.Name]
	if len(login.HostKeys) == 0 {
		login.HostKeys, err = accepted.Find(ctx, *login)
	}
	if err != nil || len(login.HostKeys) > 0 && vouched == "" {
		return err
	}
	key, err := login.ShownHostKey(ctx)
	if err != nil {
		return err
	}
	shown := ssh.FingerprintSHA256(key)
	if vouched != "" && vouched != shown {
		return fmt.Errorf("whoever answers at %s has the %s key %s, and not the one that --ssh-host-key gives for %s, so it was sent nothing",
			login.Address, key.Type(), shown, login.Name)
	}
	if vouched == "" && !l.Confirm(login.Name, shown) {
		return fmt.Errorf("%s was sent nothing, since its SSH host key is not confirmed: answer yes, or pass --ssh-host-key %[1]s=%s",
			login.Name, shown)
	}
	login.HostKeys = []string{certificates.KeyLine(key)}
	return accepted.Add(*login)
}
