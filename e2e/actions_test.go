package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

const workflowText = `apiVersion: tinkerbell.org/v1alpha1
kind: Template
metadata: {name: install, namespace: eksa-system}
spec: {data: %s}
---
apiVersion: tinkerbell.org/v1alpha1
kind: Workflow
metadata: {name: install, namespace: eksa-system}
spec:
  templateRef: install
  hardwareRef: node-1
  hardwareMap: {device_1: %q, image: %q, checksum: "sha256:%x"}
  bootOptions: {toggleAllowNetboot: true}
`

// templateRun is a user of Tinkerbell who has one Template for the lab's machine.
type templateRun struct {
	// file is in testdata/templates.
	file string
	// image is the template's .image, and archive the file tools.tar.
	image    string
	archive  []byte
	userData string
	flags    []string
}

// runTemplate returns once the Workflow has succeeded, with `ingot serve` still running.
func (s site) runTemplate(run templateRun) *process {
	t := s.t
	t.Helper()
	serve := start(t, s.command(ingot, append([]string{"serve", "--hardware-csv", labcluster.HardwareFile, "--state-dir", stateDir}, run.flags...)...))
	serve.await("ready, with", commandLimit)
	eventually(t, commandLimit, node, func() *exec.Cmd {
		return s.store("patch", "hardware", node, "-n", "eksa-system", "--type=merge", "-p", fmt.Sprintf(`{"spec": {"userData": %q}}`, run.userData))
	})
	template := orFatal(json.Marshal(string(orFatal(os.ReadFile(filepath.Join("testdata/templates", run.file)))(t))))(t)
	writeFile(t, filepath.Join(s.Dir(), "tools.tar"), string(run.archive))
	writeFile(t, filepath.Join(s.Dir(), "workflow.yaml"), fmt.Sprintf(workflowText, template, nodeMAC, run.image, sha256.Sum256(run.archive)))
	mustRun(t, s.store("apply", "-f", "workflow.yaml"))
	s.powerOn()
	const ended = `{{with .status}}{{if eq .state "SUCCESS" "FAILED" "TIMEOUT"}}ended in {{.state}}{{end}}{{end}}`
	state := eventually(t, clusterLimit, "ended in", func() *exec.Cmd {
		return s.store("get", "workflow", "install", "-n", "eksa-system", "-o", "go-template="+ended)
	})
	if !strings.Contains(state, "SUCCESS") {
		t.Fatalf("the Workflow %s:\n%s", state, mustRun(t, s.store("get", "workflow", "install", "-n", "eksa-system", "-o", "yaml")))
	}
	return serve
}

func TestBuiltInActionsAndContainersChangeADisk(t *testing.T) {
	t.Parallel()
	image := smallImage(t)
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{
		Firmware: lab.BIOS, MemoryMiB: 512, CPUs: 1, LocalIPMI: true, Disks: []lab.Disk{{Serial: "DISK1"}},
	}}}, image)
	images := s.startRegistries()
	mustRun(t, exec.Command("gzip", "-1", image))
	images.pushDisk("disks/small:v1.gz", image+".gz")
	images.pushToolbox("tools/box:v1")
	serve := s.runTemplate(templateRun{
		file: "actions.yaml", image: privateRegistry + "/disks/small:v1.gz", archive: busyboxArchive(t), userData: "[settings]\nmotd = 'hello'\n",
		flags: []string{"--registry-auth", "logins.json", "--registry-ca", "ca.pem", "--registry-mirror", "registry.example.com=http://" + plainRegistry},
	})
	console := eventually(t, commandLimit, "leaving HookOS", func() *exec.Cmd { return exec.Command("cat", s.ConsoleLog(node)) })
	s.powerOff()

	for file, want := range map[string][]string{
		"/etc/motd":                {"written by writefile"},
		"/etc/netplan/config.yaml": {nodeMAC, "192.0.2.11/24"},
		"/user-data.toml":          {"hello", "name-servers", "192.0.2.1"},
		"/net.toml":                {nodeMAC, "192.0.2.11/24"},
		"/bootconfig.data":         {"kernel {}", "#BOOTCONFIG"},
		"/from-cexec":              {"written by writefile", "nameserver 192.0.2.1"},
		"/from-container":          {"pid 1 in /work with image and action", "late", "/init"},
	} {
		wantAll(t, s.readInstalled(0, file), want...)
	}
	logs := mustRun(t, s.command(ingot, "logs", node))
	wantAll(t, logs, "said by cexec", "said by a container",
		"md0 : active raid1", "the cipher gave back: a secret", "21 sg", "the BMC is at /dev/ipmi0", "asked for /dev/nbd0")
	if all := logs + serve.text() + console + mustRun(t, s.command("cat", stateDir+"/ingot.log")); strings.Contains(all, registryPassword) {
		t.Errorf("the registry's password is in:\n%s", all)
	}
}
