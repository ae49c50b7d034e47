//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

const saysGRUB = "fetched grubx64.efi"

func TestSecureBootTakesEachWayIntoHookOS(t *testing.T) {
	for name, c := range map[string]struct {
		firmware lab.Firmware
		isProxy  bool
	}{
		"PXE beside another server":       {lab.UEFI, true},
		"HTTP boot":                       {lab.UEFIHTTP, false},
		"HTTP boot beside another server": {lab.UEFIHTTP, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, withDHCPHost(lab.Machine{Firmware: c.firmware, SecureBoot: true}), smallImage(t))
			if c.isProxy {
				s.serveDHCPFromOtherHost()
			}
			create := s.netboot()
			create.await(saysInstalled, bootLimit)
			wantAll(t, create.text(), saysGRUB, "fetched its boot script", "fetched the kernel")
			wantAll(t, mustRun(t, s.store("get", "hardware", node, "-o", "jsonpath={.status.attributes.inBand.secureBoot}")), "true")
		})
	}
}

// GRUB starts from the same TCP port at every boot, and the server may still remember the last boot's connections.
func TestGRUBNetbootsAgainAtOnce(t *testing.T) {
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{SecureBoot: true}}}, smallImage(t))
	create := s.create()
	create.await(saysPowerOn, commandLimit)
	s.powerOn()
	create.await("fetched the kernel", bootLimit)
	s.powerOff()
	wantAll(t, mustRun(t, s.command("ss", "--tcp", "--numeric")), "192.0.2.11:21550")
	s.powerOn()
	create.await(saysAgentUp, commandLimit)
}

func TestSecureBootTakesAnArm64MachineIntoHookOS(t *testing.T) {
	mustRun(t, exec.Command(ingot, "hookos", "build", "--arch", "arm64", "-o", t.TempDir()))
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{Arch: arch.ARM64, SecureBoot: true, MemoryMiB: 1024, CPUs: 1}}}, "unused")
	serve := start(t, s.command(ingot, "serve", "-z", labcluster.HardwareFile, "--state-dir", stateDir))
	serve.await("ready, with", commandLimit)
	s.powerOn()
	eventually(t, bootLimit, "true", func() *exec.Cmd {
		return s.store("get", "hardware", node, "-o", "jsonpath={.status.attributes.inBand.secureBoot}")
	})
	wantAll(t, serve.text(), "fetched grubaa64.efi")
}

func TestATamperedKernelIsRefusedAndTheTimelineSaysWhy(t *testing.T) {
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{SecureBoot: true}}}, smallImage(t))
	hook := t.TempDir()
	mustRun(t, exec.Command(ingot, "hookos", "build", "-o", hook))
	path := filepath.Join(hook, "vmlinuz-x86_64")
	kernel := orFatal(os.ReadFile(path))(t)
	kernel[len(kernel)/2] ^= 1
	writeFile(t, path, string(kernel))
	start(t, s.command("busybox", "httpd", "-f", "-p", "192.0.2.1:8080", "-h", hook))
	s.edit(labcluster.ClusterFile, "  tinkerbellIP:", "  hookImagesURLPath: http://192.0.2.1:8080\n  tinkerbellIP:")

	s.netboot().await("Secure Boot has refused the kernel", bootLimit)
	wantAll(t, mustRun(t, s.command(ingot, "status")), "Secure Boot has refused the kernel")
	if console := orFatal(os.ReadFile(s.ConsoleLog(node)))(t); bytes.Contains(console, []byte("HookOS is starting")) {
		t.Error("the tampered kernel has run")
	}
}

func TestAnImageWithAnUnsignedLoaderIsRefusedBeforeTheErase(t *testing.T) {
	image, hook := smallImage(t), t.TempDir()
	mustRun(t, exec.Command(ingot, "hookos", "build", "-o", hook))
	esp := image + "@@1M"
	mustRun(t, exec.Command("mformat", "-i", esp, "-T", "16384", "::"))
	mustRun(t, exec.Command("mmd", "-i", esp, "::/EFI", "::/EFI/BOOT"))
	mustRun(t, exec.Command("mcopy", "-i", esp, filepath.Join(hook, "snponly.efi"), "::/EFI/BOOT/BOOTX64.EFI"))
	s := newSite(t, lab.Spec{Machines: []lab.Machine{{SecureBoot: true}}}, image)
	before := s.lastWrite(node, 0)

	create := s.netboot()
	create.exit(1, bootLimit)
	wantAll(t, create.text(), `loader \EFI\BOOT\BOOTX64.EFI is not signed`, "The disk is left as it is")
	if after := s.lastWrite(node, 0); after != before {
		t.Errorf("the disk was written to at %s", after)
	}
}

// BenchmarkSignedLoaders times a machine that has Secure Boot off from its lease to its agent's call, by GRUB and by iPXE in turn.
func BenchmarkSignedLoaders(b *testing.B) {
	const rounds = 3
	own := b.TempDir()
	mustRun(b, exec.Command(ingot, "hookos", "build", "-o", own))
	timeBoot := func(loader string, flags ...string) float64 {
		s := newSite(b, lab.Spec{Machines: []lab.Machine{{}}}, smallImage(b))
		create := s.netboot(flags...)
		create.await("took 192.0.2.11", bootLimit)
		begun := time.Now()
		create.await(saysAgentUp, bootLimit)
		took := time.Since(begun)
		s.powerOff()
		create.interrupt()
		wantAll(b, create.text(), "fetched "+loader)
		return took.Seconds()
	}
	var byGRUB, byIPXE []float64
	for range rounds {
		byGRUB, byIPXE = append(byGRUB, timeBoot("grubx64.efi")), append(byIPXE, timeBoot("snponly.efi", "--ipxe-dir", own))
	}
	slices.Sort(byGRUB)
	slices.Sort(byIPXE)
	fmt.Printf("\nfrom the lease to the agent, in seconds: shim and GRUB %.1f, iPXE %.1f; the medians differ by %.1f (target: under 3)\n",
		byGRUB, byIPXE, byGRUB[rounds/2]-byIPXE[rounds/2])
	b.ReportMetric(0, "ns/op")
}
