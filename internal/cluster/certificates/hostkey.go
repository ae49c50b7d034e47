package certificates

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"
)

// ShownHostKey returns the key of whoever answers at the node's address, and sends it no credential.
// It asks through ssh, whose own configuration may say how to get there.
func (n Node) ShownHostKey(ctx context.Context) (ssh.PublicKey, error) {
	n.HostKeys = nil
	args := []string{"-o", "StrictHostKeyChecking=accept-new", "-o", "PreferredAuthentications=none"}
	output, known, err := n.ssh(ctx, args, "true", "")
	if errors.Is(err, errNoSSH) {
		return nil, err
	}
	_, _, key, _, _, parseErr := ssh.ParseKnownHosts(known)
	if parseErr != nil {
		return nil, fmt.Errorf("%s does not answer SSH at %s: %s\nCheck that it is on", n.Name, n.Address, output)
	}
	return key, nil
}

// KnownHosts is a file in ssh's format, with the host keys that the user has accepted.
type KnownHosts string

// Find returns the last key that was accepted for a node's install, if there is one.
func (file KnownHosts) Find(ctx context.Context, n Node) (keys []string, err error) {
	if _, err := os.Stat(string(file)); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	// ssh may have hashed the names.
	lines, err := exec.CommandContext(ctx, "ssh-keygen", "-F", n.Install, "-f", string(file)).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s with ssh-keygen, which is in openssh-client: %w", file, err)
	}
	for line := range bytes.Lines(lines) {
		if marker, _, key, _, _, err := ssh.ParseKnownHosts(line); err == nil && marker == "" {
			keys = []string{KeyLine(key)}
		}
	}
	return keys, nil
}

// Add notes a node's host keys for the next time.
func (file KnownHosts) Add(n Node) error {
	if err := os.MkdirAll(filepath.Dir(string(file)), 0o700); err != nil {
		return err
	}
	out, err := os.OpenFile(string(file), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = out.WriteString(n.knownHosts())
	return errors.Join(err, out.Close())
}

// KeyLine returns a key as Node.HostKeys holds it.
func KeyLine(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

func (n Node) knownHosts() string {
	var text strings.Builder
	for _, key := range n.HostKeys {
		fmt.Fprintln(&text, n.Install, key)
	}
	return text.String()
}
