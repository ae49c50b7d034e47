//go:build e2e

package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab"
)

// provingUserData is on no disk, so only the metadata service can bring its line to the console.
const provingUserData = `#cloud-config
bootcmd:
- echo "proof:" $(cat /etc/proof) $(ip -4 route show default) "user data $((6*7))" > /dev/ttyS0
`

// awaitProof returns what the console has shown since HookOS, once the user data has run.
func (s site) awaitProof() string {
	console := eventually(s.t, bootLimit, "user data 42", func() *exec.Cmd { return exec.Command("cat", s.ConsoleLog(node)) })
	s.powerOff()
	_, since, _ := strings.Cut(console, "leaving HookOS")
	s.t.Logf("the console since HookOS:\n%s", strings.ReplaceAll(since, "\x1b", ""))
	return since
}

func wantNoFirmware(t *testing.T, console string) {
	t.Helper()
	for _, banner := range []string{"SeaBIOS", "iPXE", "BdsDxe"} {
		if strings.Contains(console, banner) {
			t.Errorf("the console shows %s, so the machine went through its firmware", banner)
		}
	}
}

func TestATemplateInTinkerbellsStyleBootsByKexec(t *testing.T) {
	image := nodeImage(t)
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{Firmware: lab.UEFI}}}, image)
	s.startRegistries().pushToolbox("tools/box:v1")
	start(t, s.Command(t.Context(), "busybox", "httpd", "-f", "-p", "192.0.2.1:8080"))
	s.runTemplate(templateRun{
		file: "tinkerbell.yaml", image: image, archive: busyboxArchive(t), userData: provingUserData,
		flags: []string{"--registry-auth", "logins.json", "--registry-ca", "ca.pem", "--registry-mirror", "registry.example.com=http://" + plainRegistry},
	})
	console := s.awaitProof()
	wantAll(t, console, "proof: tink busybox ", " private-image ")
	wantNoFirmware(t, console)
}

func TestATemplateInCAPTsStyleBootsByKexec(t *testing.T) {
	image := nodeImage(t)
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{Firmware: lab.BIOS}}}, image)
	s.startRegistries().pushDisk("capt/debian-13:v1.34.gz", image)
	s.runTemplate(templateRun{file: "capt.yaml", image: privateRegistry + "/capt/debian-13:v1.34.gz", userData: provingUserData})
	wantNoFirmware(t, s.awaitProof())
}

func TestATemplateInEKSAnywheresStyleBootsByReboot(t *testing.T) {
	image := nodeImage(t)
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{Firmware: lab.BIOS}}}, image)
	s.runTemplate(templateRun{file: "eks-anywhere.yaml", image: image, userData: provingUserData})
	wantAll(t, s.awaitProof(), "SeaBIOS", "default via 192.0.2.1", "proto static")
}
