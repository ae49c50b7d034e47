package facts

import (
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// announcement has a chassis by its MAC, a port by its name, a time to live, a system's name and a VLAN.
const announcement = "\x02\x07\x04\x00\x1c\x73\x01\x02\x03" + "\x04\x0a\x05Ethernet7" + "\x06\x02\x00\x78" +
	"\x0a\x06leaf-1" + "\xfe\x06\x00\x80\xc2\x01\x00\x78" + "\x00\x00"

func TestANeighbourIsReadFromItsAnnouncement(t *testing.T) {
	for frame, want := range map[string]Neighbour{
		announcement:      {"leaf-1", "Ethernet7", 120},
		announcement[:28]: {"00:1c:73:01:02:03", "Ethernet7", 0},
		"":                {},
	} {
		if got := parseLLDP([]byte(frame)); got != want {
			t.Errorf("%q: got %v, want %v", frame, got, want)
		}
	}
}

func FuzzAMachinesWordsStayOnTheirLines(f *testing.F) {
	f.Add([]byte(announcement), "two\nlines \x1b[2J \"")
	f.Fuzz(func(t *testing.T, frame []byte, text string) {
		found := Facts{Product: Product{Name: text}, NetworkInterfaces: []NIC{{Neighbour: parseLLDP(frame)}}, BlockDevices: []Disk{{Model: text}}}
		for _, line := range found.Lines() {
			if strings.ContainsFunc(line, unicode.IsControl) || strings.Contains(line, `"`) {
				t.Errorf("got the line %q", line)
			}
		}
	})
}

func TestCoresAreToldFromThreads(t *testing.T) {
	var cpuinfo string
	for _, place := range []string{"0 0", "0 1", "1 0", "0 0", "0 1", "1 0"} {
		cpuinfo += "processor\t: 0\nmodel name\t: Xeon\nphysical id\t: " + place[:1] + "\ncore id\t: " + place[2:] + "\n\n"
	}
	want := CPU{3, 6, []Processor{{ID: 0, Cores: 2, Threads: 4, Model: "Xeon"}, {ID: 1, Cores: 1, Threads: 2, Model: "Xeon"}}}
	if diff := cmp.Diff(want, parseCPUs(cpuinfo), cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestSizesAreRoundedUp(t *testing.T) {
	for bytes, want := range map[int64]string{0: "0B", 512: "512B", 4096: "4KB", 8<<30 - 1: "8GB", 960e9: "895GB", 1 << 60: "1024PB"} {
		if got := Size(bytes); got != want {
			t.Errorf("%d: got %s, want %s", bytes, got, want)
		}
	}
}

func TestAPortThatEveryBMCHasNamesNoMachine(t *testing.T) {
	found := Facts{NetworkInterfaces: []NIC{{MAC: "02:00:5e:10:00:01"}, {MAC: "be:3a:f2:b6:05:9f", USB: true}}}
	if got := found.MACs(); len(got) != 1 || got[0].String() != "02:00:5e:10:00:01" {
		t.Errorf("got %v", got)
	}
}

func TestAMachinesWordsAreNoFormula(t *testing.T) {
	got := Facts{Product: Product{Name: "x,=A1; @B2", SerialNumber: "1-2"}}.Lines()[0]
	if want := "x,?A1; ?B2, serial 1-2"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
