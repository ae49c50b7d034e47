package certificates

import (
	"bytes"
	"context"
	"crypto/x509"
	_ "embed"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"strings"

	"sigs.k8s.io/cluster-api/util/certs"
)

//go:embed control-plane.sh
var controlPlaneScript string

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
	Key, KnownHosts string
}

// RenewControlPlane needs no API server, so it also mends a node whose certificates have expired.
func (n Node) RenewControlPlane(ctx context.Context) error { return n.run(ctx, controlPlaneScript) }

// RenewKubelet is for a kubelet that could not rotate its certificate in time.
func (n Node) RenewKubelet(ctx context.Context, ca certs.KeyPair) error {
	caCert, certErr := certs.DecodeCertPEM(ca.Cert)
	caKey, caKeyErr := certs.DecodePrivateKeyPEM(ca.Key)
	key, keyErr := certs.NewPrivateKey()
	if err := errors.Join(certErr, caKeyErr, keyErr); err != nil {
		return err
	}
	identity := certs.Config{CommonName: "system:node:" + n.Name, Organization: []string{"system:nodes"}, Usages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	cert, err := identity.NewSignedCert(key, caCert, caKey)
	if err != nil {
		return err
	}
	return n.run(ctx, fmt.Sprintf(kubeletScript, append(certs.EncodeCertPEM(cert), certs.EncodePrivateKeyPEM(key)...)))
}

func (n Node) run(ctx context.Context, script string) error {
	args := []string{
		"-l", n.User, "-o", "ConnectTimeout=30", "-o", "ServerAliveInterval=30", "-o", "PasswordAuthentication=no",
		"-o", "StrictHostKeyChecking=accept-new", "-o", fmt.Sprintf("UserKnownHostsFile=%q", n.KnownHosts), "-o", "HostKeyAlias=" + n.Install,
	}
	if n.Key != "" {
		args = append(args, "-i", n.Key)
	}
	ssh := exec.CommandContext(ctx, "ssh", append(args, n.Address.String(), "sudo -n sh -s")...)
	// In braces the shell reads all of the script first, and no command in it takes the rest for its input.
	ssh.Stdin = strings.NewReader("{\n" + script + "}\n")
	output, err := ssh.CombinedOutput()
	const sshFailed = 255
	switch {
	case err == nil:
		return nil
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("certificates are renewed over SSH, and this host has no ssh: install openssh-client")
	case ssh.ProcessState != nil && ssh.ProcessState.ExitCode() == sshFailed:
		return fmt.Errorf("cannot log in to %s as %s@%s: %s\nCheck that it is on, and give the login with --ssh-user and --ssh-key", n.Name, n.User, n.Address, bytes.TrimSpace(output))
	}
	return fmt.Errorf("on %s: %w\n%s", n.Name, err, bytes.TrimSpace(output))
}
