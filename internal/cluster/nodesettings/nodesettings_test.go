package nodesettings

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pelletier/go-toml/v2"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/ingot/ingot/internal/input/clusterfile"
)

// hostile has what Go's templates, Jinja, the provider, YAML, TOML, systemd and a shell would act on.
const hostile = `{{ 7*7 }} {% if %} {# PROVIDER_ID: "a' \n $(id) %h ` + "`id` ä\u2028 #"

func everySetting(t *testing.T, password string) *clusterfile.Cluster {
	t.Setenv("REGISTRY_USERNAME", "puller")
	t.Setenv("REGISTRY_PASSWORD", password+hostile)
	binary := filepath.Join(t.TempDir(), "plugin")
	must(t, os.WriteFile(binary, []byte(strings.Repeat("\x00\xff\r\n", 5000)), 0o600))
	return readCluster(t, fields{
		"clusterNetwork":              fields{"dns": fields{"resolvConf": fields{"path": "/etc/pods PROVIDER_ID: resolv.conf"}}},
		"proxyConfiguration":          fields{"httpProxy": "me:" + password + "%27$x@192.0.2.3:3128", "httpsProxy": "192.0.2.3:3129", "noProxy": []string{"*.example.com"}},
		"registryMirrorConfiguration": fields{"endpoint": "http://192.0.2.4:5000", "authenticate": true},
	}, fields{
		"certSans":             []string{"*.example.com", "no"},
		"kubeletConfiguration": fields{"maxPods": 42, "staticPodURLHeader": fields{"x": []string{hostile}}, "authentication": fields{"webhook": fields{"cacheTTL": "7s"}}},
		"apiServerExtraArgs":   fields{"audit-log-maxage": 3, "oidc-username-prefix": `a: "b' #{c} }}`, "oidc-ca-file": "/etc/sso/ca.pem"},
		"auditPolicyContent":   "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata}] # {{ PROVIDER_ID\n",
	}, fields{
		"users":               []fields{{"name": "no", "sshAuthorizedKeys": []string{testKey, testKey + " {{ comment"}}, {"name": "null", "sshAuthorizedKeys": []string{testKey}}},
		"hostOSConfiguration": fields{"ntpConfiguration": fields{"servers": []string{"off", "2001:db8::"}}},
		"files": []fields{
			{"path": "/etc/a PROVIDER_ID: b:", "content": " " + hostile + "\n\n", "permissions": "4750", "owner": fmt.Sprint(os.Getuid())},
			{"path": "/etc/plugin", "localFile": binary, "permissions": "0755"},
			{"path": "/etc/sso/ca.pem", "content": ""},
			{"path": "/etc/systemd/system/kubelet.service.d/http-proxy.conf", "content": "mine"},
		},
		"preKubeadmCommands":  []string{"cat <<'END'\n" + hostile + "\nEND", "echo second"},
		"postKubeadmCommands": []string{"echo third", "echo fourth"},
	})
}

func TestUsersTextStaysText(t *testing.T) {
	cluster := everySetting(t, "SECRET")
	for role, verb := range map[role]string{firstNode: "init", laterControlPlane: "join", worker: "join"} {
		m := newMachine(t, cluster, role)
		for _, file := range cluster.ControlPlane.Files {
			if got, ok := m.files[file.Path]; !ok || got != string(file.Content) {
				t.Errorf("%s: got %.200q, want %.200q", file.Path, got, file.Content)
			}
		}
		if got, want := fmt.Sprint(m.Users, m.NTP), fmt.Sprintf("[{no [%s %[1]s]} {null [%[1]s]}] {[off 2001:db8::]}", testKey); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		want := "systemctl daemon-reload\nsystemctl restart\n" + hostile + "\nsecond\nkubeadm " + verb + "\nthird\nfourth\nsync\n"
		if got := m.mustBoot(); got != want {
			t.Errorf("the first boot printed\n%swant\n%s", got, want)
		}
		if info, err := os.Stat(m.root + "/etc/a PROVIDER_ID: b:"); err != nil || info.Mode() != os.ModeSetuid|0o750 {
			t.Errorf("got %v, %v, want the mode 4750", info, err)
		}
		if got := m.files[auditPolicyPath]; (got == cluster.ControlPlane.AuditPolicy) != (role != worker) {
			t.Errorf("role %d has the audit policy %q", role, got)
		}
		if role != worker && strings.Contains(m.read(kubeVIPPath), "path: /etc/kubernetes/super-admin.conf") != (role == firstNode) {
			t.Errorf("role %d has\n%s", role, m.read(kubeVIPPath))
		}

		variables, err := exec.Command("sh", "-c", `. "$0"; echo "$HTTP_PROXY $https_proxy $NO_PROXY"; test "$no_proxy" = "$NO_PROXY"`, m.root+proxyVariables).Output()
		want = "http://me:SECRET%27$x@192.0.2.3:3128 http://192.0.2.3:3129 " +
			"192.0.2.11,edge-01,localhost,127.0.0.1,::1,.svc,.cluster.local,192.168.0.0/16,10.96.0.0/12,192.0.2.180,*.example.com\n"
		if err != nil || string(variables) != want {
			t.Errorf("got %s%v, want %s", variables, err, want)
		}
	}
}

func TestFailedCommandEndsTheFirstBoot(t *testing.T) {
	m := newMachine(t, readCluster(t, nil, nil, fields{"preKubeadmCommands": []string{"false\necho unreached"}}), worker)
	if got, err := m.boot(); err == nil || got != m.moved("error: /etc/ingot/preKubeadmCommands-1.sh failed\nsync\n") {
		t.Errorf("got %v and\n%s", err, got)
	}
}

func TestSpecIsStableAndHoldsNoPassword(t *testing.T) {
	cluster := everySetting(t, "SECRET")
	want, secrets := configure(t, cluster, firstNode)
	for range 20 {
		if got, gotSecrets := configure(t, cluster, firstNode); !cmp.Equal(want, got) || !cmp.Equal(secrets, gotSecrets) {
			t.Fatal(cmp.Diff(want, got), cmp.Diff(secrets, gotSecrets))
		}
	}
	// Not even a digest of a password is in it.
	if got, gotSecrets := configure(t, everySetting(t, "OTHER"), firstNode); !cmp.Equal(want, got) || cmp.Equal(secrets, gotSecrets) {
		t.Errorf("a new password must change the Secret alone:\n%s", cmp.Diff(want, got))
	}
	if text, err := json.Marshal(cluster); err != nil || strings.Contains(string(text), "SECRET") {
		t.Errorf("got %s, %v", text, err)
	}
	cluster.ControlPlane.Files[0].Content = []byte("changed")
	if got, _ := configure(t, cluster, firstNode); cmp.Equal(want, got) {
		t.Error("a changed file must change the spec")
	}
}

func TestBaseListsAreNotWrittenTo(t *testing.T) {
	shared := append(make([]string, 0, 10), "base", "sync")
	spec := bootstrapv1.KubeadmConfigSpec{PreKubeadmCommands: shared, PostKubeadmCommands: shared}
	cluster := everySetting(t, "SECRET")
	_, err := Apply(&spec, cluster, cluster.ControlPlane.NodeGroup, false)
	must(t, err)
	if got := shared[:3]; !slices.Equal(got, []string{"base", "sync", ""}) {
		t.Errorf("got %q", got)
	}
}

func TestMirrorSuitsEachKindOfContainerdConfig(t *testing.T) {
	own, err := os.ReadFile("../../image/nodeimage/recipe/shared/files/kubernetes/etc/containerd/config.toml")
	must(t, err)
	const old, current = "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.images"
	cluster := everySetting(t, "SECRET")
	for name, test := range map[string]struct{ config, plugin, kept string }{
		"Ingot's":      {string(own), current, "SystemdCgroup = true"},
		"empty":        {"", old, "version = 2"},
		"no table":     {"version = 2\n[plugins]\n  [plugins.\"" + old + "\"]\n    sandbox_image = \"p\"", old, `sandbox_image = "p"`},
		"third format": {"version = 3\n  [plugins.'" + current + "'.registry]\n    config_path = ''\n  [plugins.'other']\n    config_path = 'x'\n", current, "config_path = 'x'"},
	} {
		m := newMachine(t, cluster, worker)
		m.write(containerdConfig, test.config, 0o644)
		m.mustBoot()
		m.mustBoot()
		var config struct {
			Plugins map[string]struct {
				Registry struct {
					ConfigPath string `toml:"config_path"`
					Configs    map[string]struct {
						Auth struct{ Username, Password string }
					}
				}
			}
		}
		text := m.read(containerdConfig)
		err := toml.Unmarshal([]byte(text), &config)
		got := config.Plugins[test.plugin].Registry
		if err != nil || got.ConfigPath != m.root+hostsFolder || got.Configs["192.0.2.4:5000"].Auth.Password != "SECRET"+hostile || !strings.Contains(text, test.kept) {
			t.Errorf("%s: got %v and\n%s", name, err, text)
		}
		if info, err := os.Stat(m.root + containerdConfig); err != nil || info.Mode() != 0o600 {
			t.Errorf("%s: got %v, %v, want a private file", name, info, err)
		}
	}
}

func TestKubeVIPImageIsChecked(t *testing.T) {
	if err := KubeVIP(&bootstrapv1.KubeadmConfigSpec{}, readCluster(t, nil, nil, nil), "kube vip"); err == nil || !strings.Contains(err.Error(), KubeVIPImage) {
		t.Errorf("got %v", err)
	}
}

func TestSSHKeyIsMadeOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "edge", SSHKeyFile)
	key, err := EnsureSSHKey(path)
	must(t, err)
	// ssh-keygen also refuses a key that others can read.
	derived, err := exec.Command("ssh-keygen", "-y", "-f", path).Output()
	if must(t, err); strings.TrimSpace(string(derived)) != key {
		t.Errorf("got the key %s, and its private half gives %s", key, derived)
	}
	for _, lost := range []string{path + ".pub", path} {
		must(t, os.Remove(lost))
		if again, err := EnsureSSHKey(path); err != nil || again != key {
			t.Errorf("without %s: got %s, %v, want %s", lost, again, err, key)
		}
	}
}

func TestOnlyUsersWithoutAKeyGetTheClustersOwn(t *testing.T) {
	keyed := fields{"name": "ops", "sshAuthorizedKeys": []string{testKey}}
	ops := clusterfile.User{Name: "ops", SSHAuthorizedKeys: []string{testKey}}
	for name, test := range map[string]struct {
		machine fields
		lacks   bool
		want    []clusterfile.User
	}{
		"no user":   {nil, true, []clusterfile.User{{Name: "ec2-user", SSHAuthorizedKeys: []string{"own"}}}},
		"all keyed": {fields{"users": []fields{keyed}}, false, []clusterfile.User{ops}},
		"an empty one": {
			fields{"users": []fields{keyed, {"name": "guest", "sshAuthorizedKeys": []string{""}}}},
			true, []clusterfile.User{ops, {Name: "guest", SSHAuthorizedKeys: []string{"own"}}},
		},
	} {
		group := readCluster(t, nil, nil, test.machine).ControlPlane.NodeGroup
		if diff := cmp.Diff(test.want, WithSSHKey(group.Users, "own")); diff != "" || LacksSSHKey(group) != test.lacks {
			t.Errorf("%s: it lacks a key: %t\n%s", name, LacksSSHKey(group), diff)
		}
	}
}
