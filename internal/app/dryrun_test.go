package app

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ingot/ingot/hardware"
)

func TestADryRunPrintsTheSameCleanObjectsAnywhere(t *testing.T) {
	withBMCs := []string{",disk\n", ",disk,bmc_ip,bmc_username,bmc_password\n", "cp,auto\n", "cp,auto,,,\n", "w,auto\n", "w,auto,,,\n",
		"192.0.2.10,24,192.0.2.1,192.0.2.1,type=cp,auto\n", "192.0.2.10,24,192.0.2.1,192.0.2.1,type=cp,auto,192.0.2.50,admin,hunter2\n"}
	output, notes := dryRun(t, writeFiles(t, withBMCs...), false)
	if again, _ := dryRun(t, writeFiles(t, withBMCs...), false); !bytes.Equal(again, output) {
		t.Errorf("the second printing differs from the first:\n%s\n%s", output, again)
	}
	if files, _ := os.ReadDir("."); len(files) != 2 {
		t.Errorf("want only the two input files, got %v", files)
	}
	var kinds []string
	for _, match := range regexp.MustCompile(`(?m)^kind: (\w+)`).FindAllSubmatch(output, -1) {
		kinds = append(kinds, string(match[1]))
	}
	want := "Machine Hardware TinkerbellMachineConfig TinkerbellDatacenterConfig Cluster"
	if got := strings.Join(slices.Compact(kinds), " "); got != want {
		t.Errorf("got the kinds %s, want %s", got, want)
	}
	if noise := regexp.MustCompile(`(?m)^status:|: null$|hunter2|aHVudGVyMg`).Find(output); noise != nil {
		t.Errorf("the output holds %q:\n%s", noise, output)
	}
	if !strings.Contains(strings.Join(strings.Fields(string(output)), " "), "machines: - cp-1 - cp-2 - cp-3 - w-1 - w-2 - w-3") {
		t.Errorf("the cluster is not kept to the listed machines:\n%s", output)
	}
	if !bytes.Contains(output, []byte("  name: edge.w\n")) {
		t.Errorf("the workers' config could overwrite another cluster's:\n%s", output)
	}
	if !strings.Contains(notes, "also needs 2 Secrets") || strings.Contains(notes, "hunter2") {
		t.Errorf("want a word of the password, and not the password, got:\n%s", notes)
	}
}

func TestADryRunSaysWhatApplyingLeavesUndone(t *testing.T) {
	const withKey = "{type: w}, users: [{name: me, sshAuthorizedKeys: [ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl]}],"
	// Each change brings its note, or takes it away.
	for note, change := range map[string][]string{
		"this host's /w.img":               {"/w.img", "http://192.0.2.5/w.img"},
		"also needs 1 Secret":              {", files: [{path: /etc/motd, content: hello}]", ""},
		"could log in to the nodes of md-": {"{type: w},", withKey},
	} {
		_, plain := dryRun(t, writeFiles(t), false)
		_, changed := dryRun(t, writeFiles(t, change...), false)
		if strings.Contains(plain, note) == strings.Contains(changed, note) {
			t.Errorf("%q does not depend on %q:\n%s", note, change[1], changed)
		}
	}
}

func TestADryRunKeepsPasswordsToSecrets(t *testing.T) {
	printed := func(password string) (secrets, others []string) {
		t.Setenv("REGISTRY_USERNAME", "me")
		t.Setenv("REGISTRY_PASSWORD", password)
		output, _ := dryRun(t, writeFiles(t, "  datacenterRef", fmt.Sprintf(`  proxyConfiguration: {httpProxy: "%s", httpsProxy: "%[1]s"}
  registryMirrorConfiguration: {endpoint: 192.0.2.6, authenticate: true}
  datacenterRef`, "http://me:"+password+"@192.0.2.5:3128"),
			",disk\n", ",disk,bmc_ip,bmc_username,bmc_password\n", "cp,auto\n", "cp,auto,,,\n", "w,auto\n", "w,auto,,,\n",
			"192.0.2.10,24,192.0.2.1,192.0.2.1,type=cp,auto\n", "192.0.2.10,24,192.0.2.1,192.0.2.1,type=cp,auto,192.0.2.50,admin,"+password+"\n"), true)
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
	if len(secrets) != 2 || slices.ContainsFunc(secrets, func(s string) bool { return slices.Contains(newSecrets, s) }) {
		t.Errorf("want the passwords in a Secret of the BMC and in one of the cluster, got:\n%s", secrets)
	}
}

func TestADryRunKeepsTheKeyOfARealRun(t *testing.T) {
	request := writeFiles(t)
	must(t, planFor(t, request).ensureSSHKey(t.Logf))
	key, _ := os.ReadFile("edge/eks-a-id_rsa.pub")
	if output, _ := dryRun(t, request, true); !bytes.Contains(output, bytes.Fields(key)[1]) || bytes.Contains(output, []byte("PRIVATE")) {
		t.Errorf("want the public key alone in:\n%s", output)
	}
}

// writeFiles writes the files of the package cluster's tests into a new working folder, with pairs of old and new text changed.
func writeFiles(t *testing.T, changes ...string) Request {
	t.Helper()
	t.Chdir(t.TempDir())
	for _, name := range []string{"cluster.yaml", "hardware.csv"} {
		text, err := os.ReadFile(filepath.Join(testdata, name))
		must(t, err, os.WriteFile(name, []byte(strings.NewReplacer(changes...).Replace(string(text))), 0o600))
	}
	return Request{ClusterFile: "cluster.yaml", HardwareFile: "hardware.csv"}
}

var testdata, _ = filepath.Abs("../cluster/testdata")

func rowNamed(t *testing.T, name string) hardware.Machine {
	rows, findings := hardware.ReadFile(filepath.Join(testdata, "hardware.csv"))
	if findings.HasErrors() {
		t.Fatal(findings)
	}
	return rows[slices.IndexFunc(rows, func(row hardware.Machine) bool { return row.Hostname == name })]
}

// planFor looks at no image.
func planFor(t *testing.T, request Request) *Plan {
	t.Helper()
	p, findings, err := open(t.Context(), request)
	must(t, err)
	if findings = p.loadNew(findings, true); findings.HasErrors() {
		t.Fatal(findings)
	}
	return p
}

func dryRun(t *testing.T, request Request, withSecrets bool) (output []byte, notes string) {
	t.Helper()
	output, err := planFor(t, request).YAML(withSecrets, func(format string, args ...any) { notes += fmt.Sprintf(format+"\n", args...) })
	must(t, err)
	return output, notes
}
