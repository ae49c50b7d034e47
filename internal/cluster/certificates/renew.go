package certificates

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/cluster-api/util/certs"
)

// ControlPlaneScript renews the certificates of the node on which it runs.
//
//go:embed control-plane.sh
var ControlPlaneScript string

// kubeletScript gives the kubelet a certificate, which it goes on to rotate by itself.
// Pods run on while it restarts.
const kubeletScript = `set -eu
umask 077
cd /var/lib/kubelet/pki
name=kubelet-client-$(date +%%F-%%H-%%M-%%S).pem
cat >"$name" <<'PEM'
%sPEM
sync "$name"
ln -sfn "$PWD/$name" kubelet-client-current.pem
systemctl restart kubelet
`

// Node is a machine, and the way into it.
type Node struct {
	Name    string
	Address netip.Addr
	// Install tells one install of the machine from the next, whose host key differs.
	Install string
	User    string
	// Key is empty for those that ssh would try by itself.
	Key string
	// HostKeys are the only ones that the node may show, each as a line of authorized_keys.
	HostKeys []string
}

// RenewControlPlane needs no API server, so it also mends a node whose certificates have expired.
func (n Node) RenewControlPlane(ctx context.Context) error { return n.run(ctx, ControlPlaneScript) }

// RenewKubelet is for a kubelet that could not rotate its certificate in time.
func (n Node) RenewKubelet(ctx context.Context, ca certs.KeyPair) error {
	login, err := Issue(ca, "system:node:"+n.Name, "system:nodes")
	if err != nil {
		return err
	}
	return n.run(ctx, fmt.Sprintf(kubeletScript, append(login.Cert, login.Key...)))
}

// Shell runs the user's own command, or with none gives a shell.
func (n Node) Shell(ctx context.Context, command []string, in io.Reader, out, errOut io.Writer) error {
	_, err := n.withSSH(ctx, n.loginArgs(), command, func(ssh *exec.Cmd) { ssh.Stdin, ssh.Stdout, ssh.Stderr = in, out, errOut })
	return err
}

func (n Node) loginArgs() []string {
	args := []string{"-o", "StrictHostKeyChecking=yes", "-o", "PasswordAuthentication=no", "-o", "KbdInteractiveAuthentication=no"}
	if n.Key != "" {
		args = append(args, "-i", n.Key)
	}
	return args
}

func (n Node) run(ctx context.Context, script string) error {
	_, err := n.Ask(ctx, script)
	return err
}

// Ask returns what a script prints as root.
func (n Node) Ask(ctx context.Context, script string) (string, error) {
	// In braces the shell reads all of the script first, and no command in it takes the rest for its input.
	output, _, err := n.ssh(ctx, n.loginArgs(), "sudo -n sh -s", "{\n"+script+"}\n")
	const sshFailed = 255
	exit, _ := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil || errors.Is(err, errNoSSH):
		return string(output), err
	case exit == nil || exit.ExitCode() != sshFailed:
		return "", fmt.Errorf("on %s: %w\n%s", n.Name, err, output)
	case bytes.Contains(output, []byte("Host key verification failed")):
		return "", fmt.Errorf("whoever answers at %s does not have the SSH host key of %s, and was sent nothing. "+
			"If you have changed that key, pass its fingerprint with --ssh-host-key %[2]s=SHA256:…", n.Address, n.Name)
	}
	return "", fmt.Errorf("cannot log in to %s as %s@%s: %s\nCheck that it is on, and give the login with --ssh-user and --ssh-key",
		n.Name, n.User, n.Address, output)
}

var errNoSSH = errors.New("this host has no ssh: install openssh-client")

func (n Node) ssh(ctx context.Context, args []string, command, input string) (output, knownHosts []byte, err error) {
	var printed bytes.Buffer
	knownHosts, err = n.withSSH(ctx, args, []string{command}, func(ssh *exec.Cmd) {
		ssh.Stdin, ssh.Stdout, ssh.Stderr = strings.NewReader(input), &printed, &printed
	})
	return bytes.TrimSpace(printed.Bytes()), knownHosts, err
}

// withSSH runs a command with HostKeys as all that ssh knows, and returns what it knows afterwards.
func (n Node) withSSH(ctx context.Context, args, command []string, connect func(*exec.Cmd)) (knownHosts []byte, err error) {
	dir, err := os.MkdirTemp("", "ingot-ssh")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "known_hosts")
	if err := os.WriteFile(file, []byte(n.knownHosts()), 0o600); err != nil {
		return nil, err
	}
	for _, option := range []string{
		"ConnectTimeout=30", "ServerAliveInterval=30", "HostKeyAlias=" + n.Install, fmt.Sprintf("UserKnownHostsFile=%q", file),
		// The user's own configuration must neither vouch for another key nor lend anything to the node.
		"GlobalKnownHostsFile=/dev/null", "VerifyHostKeyDNS=no", "ControlPath=none", "UpdateHostKeys=no", "ForwardAgent=no",
	} {
		args = append(args, "-o", option)
	}
	cmd := exec.CommandContext(ctx, "ssh", slices.Concat(args, []string{"-l", n.User, "--", n.Address.String()}, command)...)
	connect(cmd)
	if err = cmd.Run(); errors.Is(err, exec.ErrNotFound) {
		return nil, errNoSSH
	}
	knownHosts, readErr := os.ReadFile(file)
	return knownHosts, cmp.Or(err, readErr)
}
