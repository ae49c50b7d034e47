//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
	"github.com/ingot/ingot/internal/lab/virtual"
)

// newBMCSite has the machine of `lab up`: off, with no network in its boot order.
func newBMCSite(t *testing.T) (site, *lab.BMC) {
	machines := labcluster.Machines(1, lab.UEFI)
	machines[0].MemoryMiB = 768
	s := newSite(t, lab.Spec{Machines: machines}, smallImage(t))
	return s, s.Spec().Machines[0].BMC
}

func (s site) power(action string, flags ...string) string {
	s.t.Helper()
	return mustRun(s.t, s.command(ingot, append([]string{"power", action, node}, flags...)...))
}

func TestBMCFaultsAreFoundBeforeAnyBoot(t *testing.T) {
	s, bmc := newBMCSite(t)
	doctorSays := func(old, replacement string, wanted ...string) {
		t.Helper()
		s.edit(labcluster.HardwareFile, old, replacement)
		doctor := start(t, s.command(ingot, "doctor", "-f", labcluster.ClusterFile, "--hardware-csv", labcluster.HardwareFile))
		doctor.exit(1, commandLimit)
		wantAll(t, doctor.text(), wanted...)
		if strings.Contains(doctor.text(), bmc.Password) {
			t.Errorf("doctor shows the password:\n%s", doctor.text())
		}
		s.edit(labcluster.HardwareFile, replacement, old)
	}
	doctorSays(bmc.Password, bmc.Password+"x", "hardware.csv:2: error: bmc_password", "refused the login")
	doctorSays(bmc.Address.String(), "192.0.2.249", "hardware.csv:2: error: bmc_ip", "cannot be reached by Redfish", "nor by IPMI")
	wantAll(t, s.power("status", "-z", labcluster.HardwareFile), node+" is off")

	serve := start(t, s.command(ingot, "serve", "--state-dir", stateDir, "--hardware-csv", labcluster.HardwareFile))
	serve.await("ready, with", commandLimit)
	eventually(t, commandLimit, "off True", func() *exec.Cmd {
		return s.store("get", "machines.bmc.tinkerbell.org", "-o", "jsonpath={.items[*].status.powerState} {.items[*].status.conditions[0].status}")
	})
	// The first attaches to the running Ingot, and the second opens its store.
	wantAll(t, s.power("status", "-o", "json"), `"power":"off"`)
	serve.interrupt()
	wantAll(t, s.power("status"), node+" is off")
}

// Nobody presses the machine's button.
func TestABMCInstallsItsMachine(t *testing.T) {
	s, bmc := newBMCSite(t)
	create := s.create()
	create.await(saysInstalled, clusterLimit)
	wantAll(t, create.text(), "its BMC holds pxe for the next boot", "its BMC reports the power as on")
	wantAll(t, mustRun(t, s.store("get", "workflows")), "SUCCESS")
	wantAll(t, mustRun(t, s.store("get", "machines.bmc.tinkerbell.org", "-o", "jsonpath={.items[*].status}")), `"powerState":"on"`, "Contactable")

	// The image cannot boot, so the firmware says what it tried.
	eventually(t, bootLimit, "failed to load", func() *exec.Cmd { return exec.Command("tail", "-c", "2000", s.ConsoleLog(node)) })
	if console, err := os.ReadFile(s.ConsoleLog(node)); err != nil || strings.Count(string(console), "Start PXE over IPv4") != 1 {
		t.Errorf("want one netboot, and then the disk: %v", err)
	}

	create.interrupt()
	// Firmware that has nothing to boot ignores the power button.
	ignored := start(t, s.command(ingot, "power", "off", node, "--timeout", "2s"))
	ignored.exit(1, commandLimit)
	wantAll(t, ignored.text(), "not cut", "--force")
	wantAll(t, s.power("cycle", "--force"), node+" is on")
	wantAll(t, s.power("off", "--force", "--state-dir", stateDir), node+" is off")
	if on, err := s.IsOn(t.Context(), node); on || err != nil {
		t.Errorf("got on=%t and %v, want the machine off", on, err)
	}
	logs := mustRun(t, s.command("cat", stateDir+"/ingot.log", stateDir+"/timeline.jsonl"))
	if strings.Contains(logs+create.text(), bmc.Password) {
		t.Error("the password is in the logs")
	}
}

func TestHookOSHeedsThePowerButton(t *testing.T) {
	s, _ := newBMCSite(t)
	s.edit(labcluster.HardwareFile, "/dev/vda", "/dev/vdz")
	s.create().exit(1, clusterLimit)
	wantAll(t, s.power("off"), node+" is off")
}

func TestANodeTakesNoPasswordAndHeedsItsPowerButton(t *testing.T) {
	s := newSite(t, lab.Spec{Machines: labcluster.Machines(1, lab.UEFI)}, nodeImage(t))
	create := s.create()
	create.await("the installed OS is up", clusterLimit)
	create.interrupt()
	settings := eventually(t, bootLimit, "passwordauthentication", func() *exec.Cmd {
		return s.command("ssh", "-i", "ssh-key", "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null",
			"lab@192.0.2.11", "sudo sshd -T")
	})
	wantAll(t, settings, "passwordauthentication no", "kbdinteractiveauthentication no")

	wantAll(t, s.power("off", "-z", labcluster.HardwareFile, "--timeout", bootLimit.String()), node+" is off")
	wantAll(t, mustRun(t, exec.Command("tail", "-c", "2000", s.ConsoleLog(node))), "reboot: Power down")
}

const mountWithSushy = `
import sys, sushy
address, username, password, image = sys.argv[1:]
system = sushy.Sushy("https://" + address + "/redfish/v1", username=username, password=password, verify=False).get_system()
drive, = [d for d in system.managers[0].virtual_media.get_members() if sushy.VirtualMediaType.CD in d.media_types]
drive.insert_media(image)
drive.refresh()
print("in:", drive.inserted, drive.image)
system.set_system_boot_options(sushy.BootSource.CD, sushy.BootSourceOverrideEnabled.ONCE)
system.refresh()
print("boots:", system.boot.target.value, list(system.ethernet_interfaces.get_members())[0].mac_address)
drive.eject_media()
drive.refresh()
print("out:", drive.inserted)
`

func TestSushyMountsAnISOInTheLabsBMC(t *testing.T) {
	for _, trait := range []virtual.Trait{virtual.OnlyImage, virtual.MediaByPatch, virtual.EjectNeedsBody} {
		t.Run(string(trait), func(t *testing.T) {
			s := newSite(t, lab.Spec{Machines: []lab.Machine{{BMC: &lab.BMC{Traits: []virtual.Trait{trait}}}}}, smallImage(t))
			start(t, s.command(ingot, "serve", "--state-dir", stateDir, "--hardware-csv", labcluster.HardwareFile)).await("ready, with", commandLimit)
			const image = "http://192.0.2.1:7171/iso/02-00-5e-10-00-01/hook.iso"
			bmc := s.Spec().Machines[0].BMC
			// A proxy or a bundle of CAs in the environment would overrule the script.
			wantAll(t, mustRun(t, s.command("env", "-i", "/usr/bin/python3", "-c", mountWithSushy, bmc.Address.String(), bmc.Username, bmc.Password, image)),
				"in: True "+image, "boots: Cd 02:00:5E:10:00:01", "out: False")
		})
	}
}
