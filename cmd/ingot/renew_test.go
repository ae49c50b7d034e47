package main

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/deploy"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
	"github.com/ingot/ingot/internal/store/state"
)

func TestRenewSendsKeysOnlyToAKnownHost(t *testing.T) {
	t.Chdir(t.TempDir())
	r := renewalScene{t}
	own, other := r.newKey(), r.newKey()
	scripts := r.serveSSH(own)
	store, hardware, install := r.storeCluster()
	line := func(key ssh.Signer) string {
		return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key.PublicKey())))
	}
	vouch := func(key ssh.Signer) string { return "--ssh-host-key=w1=" + ssh.FingerprintSHA256(key.PublicKey()) }

	// A copy of the folder may have lost its modes.
	const kubeconfig = "edge/edge-eks-a-cluster.kubeconfig"
	r.must(os.Mkdir("edge", 0o755), os.WriteFile(kubeconfig, nil, 0o644), os.Chmod(kubeconfig, 0o644))

	for name, test := range map[string]struct {
		// accepted is in known_hosts, as ssh wrote it for an earlier release.
		reported, accepted ssh.Signer
		flag, answer       string
		trusts, remembers  bool
	}{
		"the reported key":                  {reported: own, trusts: true, remembers: true},
		"another than the reported key":     {reported: other, answer: "yes"},
		"a report outranks known_hosts":     {reported: other, accepted: own},
		"a key that was accepted before":    {accepted: own, trusts: true, remembers: true},
		"another than the accepted key":     {accepted: other, answer: "yes"},
		"an unknown key, and no answer":     {},
		"an unknown key, and a yes":         {answer: "yes", trusts: true, remembers: true},
		"an unknown key, and the flag":      {flag: vouch(own), trusts: true, remembers: true},
		"the flag names another key":        {flag: vouch(other), answer: "yes"},
		"the flag replaces an accepted key": {accepted: other, flag: vouch(own), trusts: true, remembers: true},
		"the flag outranks a report, once":  {reported: other, flag: vouch(own), trusts: true},
	} {
		reported, accepted := "null", ""
		if test.reported != nil {
			reported = fmt.Sprintf("[%q]", line(test.reported))
		}
		if test.accepted != nil {
			accepted = knownhosts.HashHostname(install) + " " + line(test.accepted) + "\n"
		}
		r.must(store.Status().Patch(t.Context(), hardware, mergePatch(`{"status": {"sshHostKeys": `+reported+`}}`)))
		r.must(os.WriteFile("state/known_hosts", []byte(accepted), 0o600))
		renew := func(flag, answer string, want bool) {
			var output bytes.Buffer
			before := scripts.Load()
			args := strings.Fields("ingot renew certificates edge --state-dir state --ssh-user ops --ssh-key login " + flag)
			status := run(t.Context(), args, strings.NewReader(answer), &output, &output)
			sent, refused := scripts.Load() > before, strings.Contains(output.String(), "was sent nothing")
			if sent != want || refused == want || (status == 0) != want {
				t.Errorf("%s: sent a private key: %t, want %t; got status %d and\n%s", name, sent, want, status, &output)
			}
		}
		renew(test.flag, test.answer, test.trusts)
		renew("", "", test.remembers)
	}
	if info, err := os.Stat(kubeconfig); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v, want a kubeconfig that only its owner can read", info, err)
	}
}

type renewalScene struct{ *testing.T }

func (r renewalScene) must(errs ...error) {
	r.Helper()
	if err := errors.Join(errs...); err != nil {
		r.Fatal(err)
	}
}

func mergePatch(text string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(text)) }

// newKey also makes it the user's key, in the file login.
func (r renewalScene) newKey() ssh.Signer {
	_, key, keyErr := ed25519.GenerateKey(nil)
	signer, signerErr := ssh.NewSignerFromKey(key)
	block, blockErr := ssh.MarshalPrivateKey(key, "")
	r.must(keyErr, signerErr, blockErr)
	r.must(os.WriteFile("login", pem.EncodeToMemory(block), 0o600))
	return signer
}

// serveSSH leads the real ssh to a server on loopback, and counts the scripts with a private key that this gets.
func (r renewalScene) serveSSH(hostKey ssh.Signer) *atomic.Int32 {
	listener, listenErr := net.Listen("tcp", "127.0.0.1:0")
	program, programErr := exec.LookPath("ssh")
	r.must(listenErr, programErr)
	r.Cleanup(func() { listener.Close() })
	bin := r.TempDir()
	wrapper := fmt.Sprintf("#!/bin/sh\nexec %s -F none -o IdentityAgent=none -o HostName=127.0.0.1 -p %d \"$@\"\n",
		program, listener.Addr().(*net.TCPAddr).Port)
	r.must(os.WriteFile(filepath.Join(bin, "ssh"), []byte(wrapper), 0o700))
	r.Setenv("PATH", bin+":"+os.Getenv("PATH"))

	config := &ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) {
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(hostKey)
	var scripts atomic.Int32
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go takeScript(conn, config, &scripts)
		}
	}()
	return &scripts
}

func takeScript(conn net.Conn, config *ssh.ServerConfig, scripts *atomic.Int32) {
	defer conn.Close()
	_, sessions, global, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(global)
	for session := range sessions {
		channel, requests, err := session.Accept()
		if err != nil {
			return
		}
		// A failure here shows in the status of ssh.
		_ = (<-requests).Reply(true, nil)
		if script, _ := io.ReadAll(channel); bytes.Contains(script, []byte("PRIVATE KEY")) {
			scripts.Add(1)
		}
		_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
		_ = channel.Close()
	}
}

// storeCluster leaves a state whose worker w1 is not Ready, and returns that with the name of its install.
func (r renewalScene) storeCluster() (store client.Client, hardware *tinkv1.Hardware, install string) {
	ctx := r.Context()
	ours, oursErr := deploy.CRDs()
	upstream, upstreamErr := deploy.ClusterAPICRDs()
	scheme, schemeErr := state.Scheme()
	r.must(oursErr, upstreamErr, schemeErr, os.Mkdir("state", 0o700), os.WriteFile(filepath.Join("state", stack.LogFile), nil, 0o600))
	dir, err := filepath.Abs("state")
	r.must(err)
	store, err = client.New(apiservertest.StartIn(r.T, dir, append(ours, upstream...)...), client.Options{Scheme: scheme})
	r.must(err)

	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, "{}")
	}))
	r.Cleanup(api.Close)
	named := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: stack.Namespace, Name: name, Labels: map[string]string{clusterv1.ClusterNameLabel: "edge"}}
	}
	ca := &secret.Certificate{Purpose: secret.ClusterCA}
	r.must(ca.Generate())
	cluster := &clusterv1.Cluster{ObjectMeta: named("edge"), Spec: clusterv1.ClusterSpec{Paused: new(false)}}
	owner := &clusterv1.Machine{ObjectMeta: named("m"), Spec: clusterv1.MachineSpec{
		ClusterName:       "edge",
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: "TinkerbellMachine", Name: "m"},
		Bootstrap: clusterv1.Bootstrap{
			ConfigRef: clusterv1.ContractVersionedObjectReference{APIGroup: bootstrapv1.GroupVersion.Group, Kind: "KubeadmConfig", Name: "m"},
		},
	}}
	hardware = &tinkv1.Hardware{ObjectMeta: named("w1"), Spec: tinkv1.HardwareSpec{Interfaces: []tinkv1.Interface{{
		DHCP: &tinkv1.DHCP{MAC: "02:00:00:00:00:01", IP: &tinkv1.IP{Address: "192.0.2.11", Netmask: "255.255.255.0"}},
	}}}}
	r.must(client.IgnoreAlreadyExists(store.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: stack.Namespace}})))
	for _, object := range []client.Object{
		cluster, owner, hardware,
		&infrav1.TinkerbellMachine{ObjectMeta: named("m"), Spec: infrav1.TinkerbellMachineSpec{HardwareName: "w1"}},
		&bootstrapv1.KubeadmConfig{ObjectMeta: named("m")},
		&corev1.Secret{ObjectMeta: named("edge-ca"), Data: map[string][]byte{"tls.crt": ca.KeyPair.Cert, "tls.key": ca.KeyPair.Key}},
		&corev1.Secret{ObjectMeta: named("edge-kubeconfig"), StringData: map[string]string{
			"value": `{apiVersion: v1, kind: Config, current-context: edge, contexts: [{name: edge, context: {cluster: edge}}], ` +
				`clusters: [{name: edge, cluster: {server: "` + api.URL + `"}}]}`,
		}},
	} {
		r.must(store.Create(ctx, object))
	}
	r.must(
		store.Status().Patch(ctx, cluster, mergePatch(`{"status": {"initialization": {"controlPlaneInitialized": true}}}`)),
		store.Status().Patch(ctx, owner, mergePatch(`{"status": {"nodeRef": {"name": "w1"}}}`)),
	)
	return store, hardware, string(owner.UID)
}
