package lab

import (
	"strings"
	"testing"
)

const leaseRange = "--dhcp-range=192.0.2.50,192.0.2.60"

// Each machine is offered an address but nothing to boot, as an installed one is.
func TestUEFITriesOneNetbootAndThenItsDisk(t *testing.T) {
	for firmware, client := range map[Firmware]string{
		UEFI:           "vendor class: PXEClient:Arch:00007",
		UEFISecureBoot: "vendor class: PXEClient:Arch:00007",
		UEFIHTTP:       "vendor class: HTTPClient:Arch:00016",
		UEFIWithIPXE:   "user class: iPXE",
	} {
		t.Run(string(firmware), func(t *testing.T) {
			t.Parallel()
			l := start(t, Spec{Machines: []Machine{{Name: "a", Firmware: firmware, MemoryMiB: 256, CPUs: 1}}})
			log := dnsmasq(t, l, admin, leaseRange)
			must(t, l.PowerOn(t.Context(), "a"))
			waitForText(t, log, client)
			console := waitForText(t, l.ConsoleLog("a"), "UEFI Misc Device")
t.Logf("%q %s", console, waitForText(t, log, client)[:0])
			if before, _, _ := strings.Cut(console, "UEFI Misc Device"); strings.Contains(before, `"UEFI `) {
				t.Errorf("the firmware tried another of its own entries before the disk")
			}
		})
	}
}
