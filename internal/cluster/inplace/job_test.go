package inplace

import (
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/installer/nodeprogram"
)

// programs stands in for those that need a real node. Each notes its call, and fails if $ROOT/fail has a text of that.
// The tests in e2e run the real ones.
const programs = `#!/bin/bash
call="${0##*/} $*"
echo "$call" >>"$ROOT/calls"
if grep -qsFf "$ROOT/fail" <<<"$call"; then echo "$call has failed" >&2 && exit 1; fi
if grep -qsFf "$ROOT/cut" <<<"$call"; then kill -9 0; fi
case $call in
"id -g "*) echo 1000 ;;
"id "*) test -d "$ROOT/home/$1" ;;
"useradd "*) mkdir "$ROOT/home/${*: -1}" ;;
"getent "*) echo "$2:x:1000:1000::/home/$2:/bin/bash" ;;
"setpriv "*) exec "${@:6}" ;;
*StatusText*) echo serving ;;
"systemctl show "*) echo 77 ;;
esac
`

const (
	oldKey  = "ssh-ed25519 AAAAold leaver"
	newKey  = "ssh-ed25519 AAAAnew"
	handKey = "ssh-ed25519 AAAAhand added-by-hand"
)

// host is a worker's root folder.
type host struct {
	*testing.T
	root   string
	former bootstrapv1.KubeadmConfigSpec
}

func (h host) must(errs ...error) {
	h.Helper()
	if err := errors.Join(errs...); err != nil {
		h.Fatal(err)
	}
}

func (h host) write(name, text string) {
	path := filepath.Join(h.root, name)
	h.must(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700))
}

func (h host) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(h.root, name))
	return string(text)
}

func (h host) want(name, text string) {
	h.Helper()
	if got := h.read(name); got != text {
		h.Errorf("%s is %q, want %q; the log:\n%s", name, got, text, h.read("job/log"))
	}
}

func (h host) wantRestarts(want string) {
	h.Helper()
	var got []string
	for call := range strings.Lines(h.read("calls")) {
		if service, isRestart := strings.CutPrefix(call, "systemctl restart "); isRestart {
			got = append(got, strings.TrimSpace(service))
		}
	}
	if strings.Join(got, " ") != want {
		h.Errorf("got the restarts %q, want %q", got, want)
	}
}

func (h host) render(file clusterfile.Cluster, g clusterfile.NodeGroup) (c Change) {
	c.Node, c.Former = Node{Name: "w-1", Address: netip.MustParseAddr("192.0.2.11")}, h.former
	var err error
	c.Secrets, err = nodesettings.Apply(&c.Wanted, &file, g, false)
	h.must(err)
	return c
}

// newHost returns one as its first boot has left it.
func newHost(t *testing.T, file clusterfile.Cluster, g clusterfile.NodeGroup) host {
	h := host{T: t, root: t.TempDir()}
	for _, name := range strings.Fields("systemctl kubeadm kubelet kubectl id useradd getent setpriv sync netplan networkctl ctr journalctl apt-get dpkg dpkg-query") {
		h.write("bin/"+name, programs)
	}
	installed := h.render(file, g)
	files, err := nodesettings.FilesOf(installed.Wanted, installed.Secrets, "w-1", installed.Node.Address)
	h.must(err)
	for _, f := range files {
		h.write(f.Path, string(f.Content))
	}
	for _, user := range g.Users {
		h.write("home/"+user.Name+"/.ssh/authorized_keys", strings.Join(user.SSHAuthorizedKeys, "\n")+"\n"+handKey+"\n")
		h.write("etc/sudoers.d/90-cloud-init-users", h.read("etc/sudoers.d/90-cloud-init-users")+user.Name+" ALL=(ALL) NOPASSWD:ALL\n")
	}
	h.write("etc/containerd/config.toml", "version = 2\n")
	h.write("var/lib/kubelet/config.yaml", "old")
	h.former = installed.Wanted
	return h
}

func (h host) apply(c Change) {
	h.Helper()
	j, err := c.job("")
	h.must(err, os.RemoveAll(filepath.Join(h.root, "job")))
	for name, content := range j {
		h.write("job/"+name, string(content))
	}
	h.run()
}

// run is the service's start. The outcome tells how that has gone.
func (h host) run() {
	h.write("calls", "")
	cmd := exec.Command("setsid", "--wait", "bash", filepath.Join(h.root, "job/change.sh"))
	cmd.Env = append(os.Environ(), "ROOT="+h.root, "KUBELET_WATCH=0", "PATH="+h.root+"/bin:"+os.Getenv("PATH"))
	if output, _ := cmd.CombinedOutput(); len(output) > 0 {
		h.Logf("%s", output)
	}
}

func user(name, key string) clusterfile.User {
	return clusterfile.User{Name: name, SSHAuthorizedKeys: []string{key}}
}

func file(path, content string) clusterfile.File {
	return clusterfile.File{Path: path, Permissions: "0644", Content: []byte(content)}
}

func TestOnlyWhatDiffersChanges(t *testing.T) {
	before := clusterfile.NodeGroup{
		Users: []clusterfile.User{user("ops", oldKey), user("leaver", oldKey)},
		Files: []clusterfile.File{file("/etc/gone", "a"), file("/etc/a $(name) {b}", "old")},
	}
	h := newHost(t, clusterfile.Cluster{}, before)
	h.apply(h.render(clusterfile.Cluster{}, before))
	h.want("job/outcome", "done\n")
	h.wantRestarts("")

	after := clusterfile.NodeGroup{
		Users: []clusterfile.User{user("ops", newKey), user("joiner", newKey)},
		Files: []clusterfile.File{file("/etc/a $(name) {b}", "new")},
	}
	after.NTPServers = []string{"192.0.2.1", "time.example.com"}
	h.apply(h.render(clusterfile.Cluster{}, after))
	h.want("job/outcome", "done\n")
	h.want("home/ops/.ssh/authorized_keys", handKey+"\n"+newKey+"\n")
	h.want("home/leaver/.ssh/authorized_keys", handKey+"\n")
	h.want("home/joiner/.ssh/authorized_keys", newKey+"\n")
	h.want("etc/sudoers.d/90-cloud-init-users", "joiner ALL=(ALL) NOPASSWD:ALL\nops ALL=(ALL) NOPASSWD:ALL\n")
	h.want("etc/gone", "")
	h.want("etc/a $(name) {b}", "new")
	h.want("etc/systemd/timesyncd.conf.d/cloud-init.conf", "[Time]\nNTP=192.0.2.1 time.example.com\n")
	h.wantRestarts("systemd-timesyncd.service")

	// The store still has the first settings as the group's, so only the node knows what to take back.
	before.Kubelet = []byte(`{"maxPods": 77}`)
	h.apply(h.render(clusterfile.Cluster{}, before))
	h.want("home/joiner/.ssh/authorized_keys", "")
	h.want("home/ops/.ssh/authorized_keys", handKey+"\n"+oldKey+"\n")
	h.want("etc/systemd/timesyncd.conf.d/cloud-init.conf", "")
	h.wantRestarts("systemd-timesyncd.service kubelet")
}

func TestAMirrorsLoginIsReplacedAndRemoved(t *testing.T) {
	h := newHost(t, clusterfile.Cluster{}, clusterfile.NodeGroup{})
	for _, step := range []struct{ password, restarts string }{{"first", "containerd"}, {"first", ""}, {"second", "containerd"}, {"", "containerd"}} {
		var file clusterfile.Cluster
		if step.password != "" {
			file.RegistryMirror = &clusterfile.RegistryMirror{Host: "192.0.2.6", Port: 443, Username: "me", Password: step.password}
		}
		h.apply(h.render(file, clusterfile.NodeGroup{}))
		h.want("job/outcome", "done\n")
		h.wantRestarts(step.restarts)
		config := h.read("etc/containerd/config.toml")
		if count := strings.Count(config, "password"); !strings.Contains(config, step.password) || count != min(len(step.password), 1) {
			t.Errorf("with the password %q containerd has:\n%s", step.password, config)
		}
	}
	h.want("etc/containerd/certs.d/_default/hosts.toml", "")
}

func TestAnUpgradeGoesOnAfterAPowerCutAndBackAfterAFailure(t *testing.T) {
	for _, fails := range []bool{false, true} {
		h := newHost(t, clusterfile.Cluster{}, clusterfile.NodeGroup{Files: []clusterfile.File{file("/etc/kept", "old")}})
		for _, name := range []string{"kubeadm", "kubelet", "kubectl"} {
			h.write("var/lib/ingot/upgrade/v1.35.2/"+name, programs+"# new")
		}
		change := h.render(clusterfile.Cluster{}, clusterfile.NodeGroup{Files: []clusterfile.File{file("/etc/kept", "new"), file("/etc/added", "new")}})
		change.Layer.Manifest.KubernetesVersion = "v1.35.2"
		h.write("cut", "kubeadm upgrade")
		h.apply(change)
		h.want("job/outcome", "")

		// The cut has come before the kubelet's file had reached the disk.
		h.write("var/lib/kubelet/config.yaml", "")
		h.write("cut", "")
		if fails {
			h.write("fail", "systemctl show")
		}
		h.run()
		h.want("var/lib/kubelet/config.yaml", "old")
		if outcome := h.read("job/outcome"); fails != strings.HasPrefix(outcome, "undone\n") || fails != strings.Contains(outcome, "has failed") {
			t.Errorf("with fails %t, the outcome is %q", fails, outcome)
		}
		for name, want := range map[string][2]string{"bin/kubelet": {programs + "# new", programs}, "etc/kept": {"new", "old"}, "etc/added": {"new", ""}} {
			h.want(name, want[map[bool]int{true: 1}[fails]])
		}
	}
}

func TestUpdatesRestartTheMachineOnlyIfTheyMust(t *testing.T) {
	const bootID = "proc/sys/kernel/random/boot_id"
	for sign, reboots := range map[string]bool{"run/nothing": false, "run/reboot-required": true, "boot/vmlinuz-99.1": true, "proc/1/maps": true} {
		h := newHost(t, clusterfile.Cluster{}, clusterfile.NodeGroup{})
		h.write(bootID, "first")
		h.write(sign, "/usr/lib/libc.so.6 (deleted)\n")
		change := h.render(clusterfile.Cluster{}, clusterfile.NodeGroup{})
		change.UpdatesOS = true
		h.apply(change)
		if calls := h.read("calls"); !strings.Contains(calls, "--with-new-pkgs upgrade") || strings.Contains(calls, "systemctl reboot") != reboots {
			t.Errorf("with %s, got the calls:\n%s", sign, calls)
		}
		if reboots {
			h.want("job/outcome", "")
			h.write(bootID, "second")
			h.run()
			if calls := h.read("calls"); strings.Contains(calls, "apt-get") || strings.Contains(calls, "reboot") {
				t.Errorf("after the reboot, got the calls:\n%s", calls)
			}
		}
		h.want("job/outcome", "done\n")
	}
}

func TestAMirrorThatDoesNotAnswerFailsTheUpdate(t *testing.T) {
	h := newHost(t, clusterfile.Cluster{}, clusterfile.NodeGroup{})
	h.write("fail", "--error-on=any update")
	change := h.render(clusterfile.Cluster{}, clusterfile.NodeGroup{})
	change.UpdatesOS = true
	h.apply(change)
	if outcome := h.read("job/outcome"); !strings.HasPrefix(outcome, "undone\n") || !strings.Contains(outcome, "update has failed") {
		t.Errorf("got the outcome %q", outcome)
	}
}

func TestTheFirstReleasesScriptsGiveWayToTheServiceOrComeBack(t *testing.T) {
	const script, unit = "usr/local/sbin/ingot-pod-network", "etc/systemd/system/ingot-pod-network.service"
	for _, fails := range []bool{false, true} {
		h := newHost(t, clusterfile.Cluster{}, clusterfile.NodeGroup{})
		h.write(script, "script")
		h.write(unit, "unit")
		h.write("ingot-node", programs)
		cluster := clusterfile.Cluster{PodCIDR: netip.MustParsePrefix("10.244.0.0/16"), AddOns: clusterfile.AddOns{CNI: clusterfile.CNIBridge}}
		change := h.render(cluster, clusterfile.NodeGroup{Kubelet: []byte(`{"maxPods": 77}`)})
		nodesettings.AddService(&change.Wanted, &cluster, false)
		change.NodeProgram = filepath.Join(h.root, "ingot-node")
		outcome, calls := "done\n", []string{"ingot-node open", "restart ingot-node.service", "stop ingot-pod-network.service"}
		files := map[string]string{script: "", unit: "", nodeprogram.Path: programs}
		if fails {
			h.write("fail", "MainPID")
			outcome, calls = "undone\n", append(calls, "disable --now ingot-node.service", "ingot-node open", "enable --now ingot-pod-network.service")
			files = map[string]string{script: "script", unit: "unit", nodeprogram.Path: "", "etc/systemd/system/ingot-node.service": ""}
		}
		h.apply(change)
		if got := h.read("job/outcome"); !strings.HasPrefix(got, outcome) {
			t.Errorf("got the outcome %q, want %q", got, outcome)
		}
		for name, want := range files {
			h.want(name, want)
		}
		if got := h.read("calls"); !regexp.MustCompile("(?s)" + strings.Join(calls, ".*")).MatchString(got) {
			t.Errorf("want the calls %q in turn, got:\n%s", calls, got)
		}
	}
}

func TestNoChangeTouchesTheKeyOfTheSecrets(t *testing.T) {
	h := newHost(t, clusterfile.Cluster{}, clusterfile.NodeGroup{})
	h.write(clusterfile.EncryptionPath, "the key")
	nodesettings.EncryptSecrets(&h.former, "edge")
	change := h.render(clusterfile.Cluster{}, clusterfile.NodeGroup{})
	if _, err := change.job(""); err == nil {
		t.Error("a change that drops the key has got a job")
	}
	nodesettings.EncryptSecrets(&change.Wanted, "edge")
	h.apply(change)
	h.want("job/outcome", "done\n")
	h.want(clusterfile.EncryptionPath, "the key")
}
