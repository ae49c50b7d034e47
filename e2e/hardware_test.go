//go:build e2e

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
	"github.com/ingot/ingot/internal/lab/virtual"
)

// sdSerial is that of each of QEMU's cards.
const sdSerial = "0xdeadbeef"

// firmwareGivesUp matches what SeaBIOS and EDK II say once the network has failed them.
var firmwareGivesUp = regexp.MustCompile(`No bootable|failed to load Boot\w+ "Network"`)

const netbootJob = `apiVersion: bmc.tinkerbell.org/v1alpha1
kind: Job
metadata: {name: %[1]s, namespace: eksa-system}
spec:
  machineRef: {name: bmc-%[1]s, namespace: eksa-system}
  tasks: [{powerAction: "off"}, {bootDevice: {device: pxe, efiBoot: %[2]t}}, {powerAction: "on"}]
`

// writtenSpan is what a patternImage has between its partition tables.
var writtenSpan = diskSpan{1 << 20, 4 << 20}

// TestTheManualListsTheHardwareThatBoots writes the page anew, and fails if that has changed it.
func TestTheManualListsTheHardwareThatBoots(t *testing.T) {
	mustRun(t, exec.Command(ingot, "hookos", "build", "--arch", "amd64,arm64", "-o", t.TempDir()))
	s := newSite(t, lab.Spec{Machines: hardwareMachines()}, "unused")
	writeFile(t, filepath.Join(s.Dir(), labcluster.HardwareFile), rowsOf(s.Spec().Machines))
	patternImage(t, filepath.Join(s.Dir(), "pattern.img"))
	images := s.startRegistries()
	serve := start(t, s.command(ingot, "serve", "-z", labcluster.HardwareFile, "--state-dir", stateDir,
		"--registry-auth", "logins.json", "--registry-ca", "ca.pem"))
	serve.await("ready, with", commandLimit)

	table, machines, tried := newHardwareTable(), s.Spec().Machines, 0
	for _, m := range machines {
		t.Run(fmt.Sprintf("%s,%s,%s", m.Arch, m.Firmware, m.NIC), func(t *testing.T) {
			s := site{s.Lab, t}
			defer func() {
				if err := s.PowerOff(t.Context(), m.Name); err != nil {
					t.Error(err)
				}
			}()
			booted := s.bootsToItsScript(m, serve)
			table.noteNetboot(m, booted)
			if booted && m.SpareNICs != nil {
				registries{s, images.transport}.pushProbe(m.Arch)
				s.tryDevices(t, m, table)
			}
			tried++
		})
	}
	if tried < len(machines) {
		t.Fatalf("the page is left as it is, since only %d of %d machines were tried:\n%s", tried, len(machines), table)
	}
	table.publish(t, "../docs/hardware.md")
}

// hardwareMachines has a machine for each NIC under each firmware that can netboot from it.
// The first of each architecture also carries every other device, and goes on into HookOS.
func hardwareMachines() []lab.Machine {
	machines := []lab.Machine{
		withEveryDevice(arch.AMD64), withEveryDevice(arch.ARM64),
		{Arch: arch.ARM64, Firmware: lab.UEFIHTTP},
	}
	traits := bootedTraits
	for _, firmware := range []lab.Firmware{lab.UEFIHTTP, lab.UEFIWithIPXE, lab.BIOS} {
		for _, nic := range nicModels {
			if !slices.Contains(nic.firmwares, firmware) {
				continue
			}
			m := lab.Machine{Firmware: firmware, NIC: nic.name}
			if len(traits) > 0 {
				m.DiskOnly, m.BMC, traits = true, &lab.BMC{Traits: []virtual.Trait{traits[0]}}, traits[1:]
			}
			machines = append(machines, m)
		}
	}
	for i := range machines {
		machines[i].Name, machines[i].CPUs, machines[i].MemoryMiB = fmt.Sprintf("node-%d", i+1), 1, 1024
	}
	return machines
}

func withEveryDevice(a arch.Arch) lab.Machine {
	m := lab.Machine{Arch: a, Firmware: lab.UEFI}
	for _, nic := range nicModels {
		if nic.fits(a) {
			m.SpareNICs = append(m.SpareNICs, nic.name)
		}
	}
	for i, controller := range diskModels {
		// The probe tells the disks apart by their sizes.
		disk := lab.Disk{Bus: lab.Bus(controller.name), Serial: fmt.Sprint("DISK", i), Size: int64(33+i) << 20}
		if disk.Bus == lab.SD {
			disk.Serial, disk.Size = sdSerial, 32<<20
		}
		if controller.fits(a) {
			m.Disks = append(m.Disks, disk)
		}
	}
	return m
}

func rowsOf(machines []lab.Machine) string {
	rows := "hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk,arch,bmc_ip,bmc_username,bmc_password\n"
	for i, m := range machines {
		bmc := ",,"
		if m.BMC != nil {
			bmc = fmt.Sprintf("%s,%s,%s", m.BMC.Address, m.BMC.Username, m.BMC.Password)
		}
		rows += fmt.Sprintf("%s,%s,192.0.2.%d,24,192.0.2.1,192.0.2.1,type=cp,/dev/vda,%s,%s\n", m.Name, m.MAC, 11+i, m.Arch.Kernel(), bmc)
	}
	return rows
}

// patternImage has random data and then zeros, which Ingot's writer puts on a disk in different ways.
func patternImage(t *testing.T, image string) {
	mustRun(t, exec.Command("truncate", "-s", "6M", image))
	mustRun(t, exec.Command("sgdisk", "-n", "1:1M:+4M", image))
	fillDisk(t, image, diskSpan{writtenSpan.start, 1 << 20}, func(block []byte) { rand.Read(block) })
}

// switchOn has the machine's BMC do that, if it has one.
func (s site) switchOn(m lab.Machine) {
	if m.BMC != nil {
		apply := s.store("apply", "-f", "-")
		apply.Stdin = strings.NewReader(fmt.Sprintf(netbootJob, m.Name, m.Firmware != lab.BIOS))
		mustRun(s.t, apply)
	} else if err := s.PowerOn(s.t.Context(), m.Name); err != nil {
		s.t.Fatal(err)
	}
}

// bootsToItsScript tells whether an iPXE has come to run on the machine, and has fetched Ingot's script.
func (s site) bootsToItsScript(m lab.Machine, serve *process) bool {
	s.switchOn(m)
	fetched := regexp.MustCompile(m.Name + ` +script +fetched its boot script`)
	for deadline := time.Now().Add(bootLimit); !fetched.MatchString(serve.text()); time.Sleep(250 * time.Millisecond) {
		console, _ := os.ReadFile(s.ConsoleLog(m.Name)) // There is none until the BMC has acted.
		switch {
		case firmwareGivesUp.Match(console):
			s.t.Logf("%s has not netbooted:\n%q", m.Name, console)
			return false
		case time.Now().After(deadline):
			s.t.Fatalf("%s has neither netbooted nor given up:\n%q", m.Name, console)
		case m.Arch == arch.ARM64 && !orFatal(s.IsOn(s.t.Context(), m.Name))(s.t):
			s.t.Log("QEMU 7.2 has crashed, as it often does when the firmware for arm64 starts with many devices; trying again")
			s.switchOn(m)
		}
	}
	return true
}

func (r registries) pushProbe(a arch.Arch) {
	root := r.t.TempDir()
	build := exec.Command("go", "build", "-o", filepath.Join(root, "proof"), "./testdata/probe")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+a.String())
	mustRun(r.t, build)
	r.pushPrograms("tools/probe:"+a.String(), map[arch.Arch]string{a: root}, v1.Config{Entrypoint: []string{"/proof"}})
}

// runActions gives a machine that is on its way into HookOS one Workflow, and returns its log once that has ended.
func (s site) runActions(m lab.Machine, actions []map[string]any) string {
	task := map[string]any{"name": "try", "worker": "{{.device_1}}", "actions": actions}
	template := orFatal(json.Marshal(map[string]any{"tasks": []any{task}}))(s.t)
	apply := s.store("apply", "-f", "-")
	apply.Stdin = strings.NewReader(fmt.Sprintf(mixedWorkflow, orFatal(json.Marshal(string(template)))(s.t), m.Name, m.Arch, m.MAC))
	mustRun(s.t, apply)
	if outcome := s.outcome(m, m.Arch); !strings.HasPrefix(outcome, "SUCCESS") {
		s.t.Fatalf("%s: %s\n%s", m.Name, outcome, mustRun(s.t, s.command(ingot, "logs", m.Name)))
	}
	return mustRun(s.t, s.command(ingot, "logs", m.Name))
}

// tryDevices has a container send through each spare NIC, and then has the agent write each disk and read it back.
func (s site) tryDevices(t *testing.T, m lab.Machine, table *hardwareTable) {
	var networks []string
	for i := range m.SpareNICs {
		network := lab.SpareNIC(i)
		networks = append(networks, fmt.Sprintf("%s,%s,%s", network.MAC, network.Address, network.Gateway))
	}
	actions := []map[string]any{{"name": "probe", "image": privateRegistry + "/tools/probe:" + m.Arch.String(), "command": networks}}
	for i, disk := range m.Disks {
		// Old data must give way to the image's zeros too.
		fillDisk(t, s.DiskPath(m.Name, i), writtenSpan, func(block []byte) { rand.Read(block) })
		environment := map[string]string{"DEST_DISK": "serial:" + disk.Serial, "IMG_URL": "pattern.img", "VERIFY": "true"}
		actions = append(actions, map[string]any{"name": string(disk.Bus), "image": "image2disk", "environment": environment})
	}
	log := s.runActions(m, actions)
	probed := func(key any) (driver, outcome string) {
		found := regexp.MustCompile(fmt.Sprintf(`probed %v (\w+): (.*)`, key)).FindStringSubmatch(log)
		if found == nil {
			return "none", ""
		}
		return found[1], found[2]
	}
	for i, nic := range m.SpareNICs {
		driver, outcome := probed(lab.SpareNIC(i).MAC)
		table.noteDevice(nicKind, nic, m.Arch, driver, outcome == "ok")
	}
	want := diskSum(t, filepath.Join(s.Dir(), "pattern.img"), writtenSpan)
	for i, disk := range m.Disks {
		driver, _ := probed(disk.Size / 512)
		table.noteDevice(diskKind, string(disk.Bus), m.Arch, driver, diskSum(t, s.DiskPath(m.Name, i), writtenSpan) == want)
	}
}
