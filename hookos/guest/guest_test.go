package guest

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"
)

// kernelLog gives a record to each read. An empty one was overwritten.
type kernelLog []string

func (k *kernelLog) Read(p []byte) (int, error) {
	if len(*k) == 0 {
		return 0, io.EOF
	}
	record := (*k)[0]
	*k = (*k)[1:]
	if record == "" {
		return 0, unix.EPIPE
	}
	return copy(p, record), nil
}

func TestOnlyWarningsAreFollowed(t *testing.T) {
	var got []string
	err := followWarnings(&kernelLog{
		"6,1,100,-;chatter\n", "", "3,9,1500000,-,caller=T1;ata1: failed; retrying\n SUBSYSTEM=ata\n",
		"30,10,1,-;a daemon's chatter\n", "28,11,2,-;a daemon's warning\n", "4,12;short\n", "x,1,1,-;bad\n",
	}, func(line string) { got = append(got, line) })
	want := []string{"[    1.500000] ata1: failed; retrying", "[    0.000002] a daemon's warning"}
	if !errors.Is(err, io.EOF) || !slices.Equal(got, want) {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

func FuzzKernelRecord(f *testing.F) {
	f.Add("3,9,9007199254740991,-;text\n KEY=value\n")
	f.Fuzz(func(t *testing.T, record string) {
		if line, ok := parseWarning(record); ok && (strings.Contains(line, "\n") || strings.HasPrefix(strings.Trim(line, "[ "), "-")) {
			t.Errorf("got %q", line)
		}
	})
}

func FuzzUevent(f *testing.F) {
	f.Add("add", "/devices/pci0000:00/0000:00:03.0", "pci", "pci:v00008086d000010D3")
	f.Add("remove", "/devices/ACTION=add", "usb", "")
	f.Add("add", "/devices/a=b", "dmi", "dmi:pnA=B:")
	f.Fuzz(func(t *testing.T, action, path, subsystem, modalias string) {
		got, added := parseAddition(action + "@/\x00ACTION=" + action + "\x00DEVPATH=" + path +
			"\x00SUBSYSTEM=" + subsystem + "\x00MODALIAS=" + modalias + "\x00SEQNUM=1\x00")
		wellFormed := !strings.Contains(action+path+subsystem+modalias, "\x00")
		if wellFormed && (got != device{path, subsystem, modalias} || added != (action == "add")) {
			t.Errorf("got %q, %t", got, added)
		}
	})
}

// slowDrivers has one driver for each modalias, which takes this long to load.
type slowDrivers time.Duration

func (slowDrivers) Match(modalias string) []string { return []string{modalias} }

func (d slowDrivers) Load(context.Context, string) error {
	time.Sleep(time.Duration(d))
	return nil
}

func TestSettleWaitsForDriversAndThenForSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, start := newDevices(slowDrivers(time.Minute), func() error { return nil }, zap.NewNop()), time.Now()
		d.add(device{path: "raid", subsystem: "sas_host", modalias: "mpt3sas"})
		time.AfterFunc(63*time.Second, func() { d.add(device{path: "disk", subsystem: "block"}) })
		if err := d.settle(t.Context()); err != nil || time.Since(start).Round(time.Second) != 68*time.Second {
			t.Errorf("got %v after %s of pretended time, want success after 68s", err, time.Since(start))
		}
	})
}

func TestDisksAreNamedOnceAndOnlyWhenAllAreThere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var named []time.Duration
		start := time.Now()
		d := newDevices(slowDrivers(time.Minute), func() error {
			time.Sleep(10 * time.Second)
			named = append(named, time.Since(start).Round(time.Second))
			return nil
		}, zap.NewNop())
		d.add(device{path: "stick", subsystem: "usb"})
		d.add(device{path: "raid", modalias: "hpsa"})
		err := errors.Join(d.settle(t.Context()), d.settle(t.Context()))
		if want := []time.Duration{72 * time.Second}; err != nil || !slices.Equal(named, want) {
			t.Errorf("got %v, with the disks named after %s of pretended time, want %s", err, named, want)
		}
	})
}

func TestTheOrderOfDisksIsThatOfTheirPlaces(t *testing.T) {
	want := []string{
		"/sys/devices/pci0000:00/0000:00:17.0/ata9/host8/target8:0:0/8:0:0:0",
		"/sys/devices/pci0000:00/0000:00:17.0/ata10/host9/target9:0:0/9:0:0:0",
		"/sys/devices/pci0000:00/0000:00:1f.2/ata1/host2/target2:0:0/2:0:0:0",
		"/sys/devices/pci0000:3a/0000:3b:00.0/host1/port-1:2/end_device-1:2/target1:0:2/1:0:2:0",
		"/sys/devices/pci0000:3a/0000:3b:00.0/host1/port-1:10/end_device-1:10/target1:0:10/1:0:10:0",
		"/sys/devices/pci0000:00/0000:00:03.0/host3/rport-3:0-0/target3:0:0/3:0:0:1",
		"/sys/devices/pci0000:00/0000:00:14.0/usb1/1-3/1-3:1.0/host0/target0:0:0/0:0:0:0",
	}
	got := slices.Clone(want)
	slices.Reverse(got)
	if slices.SortFunc(got, compareDisks); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestSettleNamesADriverThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDevices(slowDrivers(time.Hour), func() error { return nil }, zap.NewNop())
		d.add(device{path: "raid", modalias: "hpsa"})
		if err := d.settle(t.Context()); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "still starting (hpsa)") {
			t.Errorf("got %v", err)
		}
		time.Sleep(time.Hour)
	})
}

func TestMissingNICReportNamesACardWithNoDriver(t *testing.T) {
	sysfs := t.TempDir()
	for name, content := range map[string]string{
		"class/net/lo/address": "", "class/net/eth0/address": "02:00:00:00:00:02",
		"bus/pci/devices/03.0/class": "0x020000", "bus/pci/devices/03.0/vendor": "0x8086", "bus/pci/devices/03.0/device": "0xffff",
		"bus/pci/devices/04.0/class": "0x030000",
	} {
		file := filepath.Join(sysfs, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content+"\n"), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	const want = `no NIC has the MAC address 02:00:00:00:00:01; still waiting for it
    found eth0 (02:00:00:00:00:02)
    no driver has claimed the PCI network device 03.0 [8086:ffff]
    HookOS lacks that device's driver or firmware, or the driver failed: netboot from another NIC`
	if got := missingNICReport(sysfs, net.HardwareAddr{2, 0, 0, 0, 0, 1}); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
