package app

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/cluster/osimage"
)

// dryRun prints a plan as if its images had told their version.
func dryRun(t *testing.T, plan *Plan) (output []byte, notes string) {
	t.Helper()
	for _, g := range plan.groups {
		g.image.Ready = osimage.Ready{Source: g.OSImageURL}
		g.image.Manifest.KubernetesVersion = "v1.34.3"
	}
	output, err := plan.YAML(t.Context(), func(format string, args ...any) { notes += fmt.Sprintf(format+"\n", args...) })
	if err != nil {
		t.Fatal(err)
	}
	return output, notes
}

func TestADryRunPrintsTheSameCleanObjectsAnywhere(t *testing.T) {
	withBMCs := []string{",disk\n", ",disk,bmc_ip,bmc_username,bmc_password\n", "cp,auto\n", "cp,auto,,,\n", "w,auto\n", "w,auto,,,\n",
		"192.0.2.10,24,192.0.2.1,192.0.2.1,type=cp,auto\n", "192.0.2.10,24,192.0.2.1,192.0.2.1,type=cp,auto,192.0.2.50,admin,hunter2\n"}
	output, notes := dryRun(t, planFor(t, nil, withBMCs...))
	if again, _ := dryRun(t, planFor(t, nil, withBMCs...)); !bytes.Equal(again, output) {
		t.Errorf("the second printing differs from the first:\n%s\n%s", output, again)
	}
	if files, _ := os.ReadDir("."); len(files) != 2 {
		t.Errorf("want only the two input files, got %v", files)
	}
	var kinds []string
	for _, match := range regexp.MustCompile(`(?m)^kind: (\w+)`).FindAllSubmatch(output, -1) {
		kinds = append(kinds, string(match[1]))
	}
	want := "Secret Machine Hardware TinkerbellCluster TinkerbellMachineTemplate KubeadmControlPlane Secret TinkerbellMachineTemplate KubeadmConfigTemplate MachineDeployment Cluster"
	if got := strings.Join(slices.Compact(kinds), " "); got != want {
		t.Errorf("got the kinds %s, want %s", got, want)
	}
	if noise := regexp.MustCompile(`(?m)^status:|: null$|` + orderAnnotation).Find(output); noise != nil {
		t.Errorf("the output holds %q:\n%s", noise, output)
	}
	if !bytes.Contains(output, []byte("ingot/listed-machines: cp-1 cp-2 cp-3 w-1 w-2 w-3")) {
		t.Errorf("the cluster is not kept to the listed machines:\n%s", output)
	}
	if !strings.Contains(notes, "BMC passwords in 1 Secret") || strings.Contains(notes, "hunter2") {
		t.Errorf("want a word of the password, and not the password, got:\n%s", notes)
	}
}

func TestADryRunSaysWhatApplyingLeavesUndone(t *testing.T) {
	const withKey = "{type: w}, users: [{name: me, sshAuthorizedKeys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl]}],"
	// Each change brings its note, or takes it away.
	for note, change := range map[string][]string{
		"installs Cilium":                  {"    pods:", "    cniConfig: {cilium: {}}\n    pods:"},
		"installs the add-ons":             {"  datacenterRef", "  addOns: {localStorage: true}\n  datacenterRef"},
		"labels the nodes":                 {"name: md-0,", "name: md-0, labels: {a: b},"},
		"this host's image /w.img":         {"/w.img", "http://192.0.2.5/w.img"},
		"URL of http://192.0.2.5/w.img, ":  {"/w.img", "http://me:hunter2@192.0.2.5/w.img"},
		"could log in to the nodes of md-": {"{type: w},", withKey},
		"your own templates or commands":   {"{type: w},", "{type: w}, preKubeadmCommands: [id],"},
		"the nodes' files":                 {", files: [{path: /etc/motd, content: hello}]", ""},
	} {
		_, plain := dryRun(t, planFor(t, nil))
		_, changed := dryRun(t, planFor(t, nil, change...))
		if strings.Contains(plain, note) == strings.Contains(changed, note) {
			t.Errorf("%q does not depend on %q:\n%s", note, change[1], changed)
		}
	}
}

func TestADryRunKeepsPasswordsToSecrets(t *testing.T) {
	printed := func(password string) (secrets, others []string) {
		t.Setenv("REGISTRY_USERNAME", "me")
		t.Setenv("REGISTRY_PASSWORD", password)
		output, _ := dryRun(t, planFor(t, nil, "  datacenterRef", fmt.Sprintf(`  proxyConfiguration: {httpProxy: "%s", httpsProxy: "%[1]s"}
  registryMirrorConfiguration: {endpoint: 192.0.2.6, authenticate: true}
  datacenterRef`, "http://me:"+password+"@192.0.2.5:3128"),
			",disk\n", ",disk,bmc_ip,bmc_username,bmc_password\n", "cp,auto\n", "cp,auto,,,\n", "w,auto\n", "w,auto,,,\n",
			"192.0.2.10,24,192.0.2.1,192.0.2.1,type=cp,auto\n", "192.0.2.10,24,192.0.2.1,192.0.2.1,type=cp,auto,192.0.2.50,admin,"+password+"\n"))
		for document := range strings.SplitSeq(string(output), "\n---\n") {
			if strings.Contains(document, "\nkind: Secret\n") {
				secrets = append(secrets, document)
			} else {
				others = append(others, document)
			}
		}
		return secrets, others
	}
	secrets, others := printed("hunter2")
	newSecrets, newOthers := printed("hunter3")
	// So no encoding or digest of a password is in them either, and a new one replaces no node.
	if !slices.Equal(others, newOthers) {
		t.Errorf("objects other than Secrets depend on a password:\n%s\n%s", others, newOthers)
	}
	if len(secrets) != 3 || slices.ContainsFunc(secrets, func(s string) bool { return slices.Contains(newSecrets, s) }) {
		t.Errorf("want the passwords in a Secret of the BMC and of each group, got:\n%s", secrets)
	}
}

func TestADryRunKeepsTheKeyOfARealRun(t *testing.T) {
	if err := planFor(t, nil).ensureSSHKey(t.Logf); err != nil {
		t.Fatal(err)
	}
	key, _ := os.ReadFile("edge/eks-a-id_rsa.pub")
	plan, _ := CheckDryRun(t.Context(), Request{ClusterFile: "c.yaml", HardwareFile: "h.csv"})
	if output, _ := dryRun(t, plan); !bytes.Contains(output, bytes.Fields(key)[1]) || bytes.Contains(output, []byte("PRIVATE")) {
		t.Errorf("want the public key alone in:\n%s", output)
	}
}
