package disk

import (
	"errors"
	"testing"
)

func TestAMirrorNamesTwoDifferentDisks(t *testing.T) {
	for name, want := range map[string]string{
		"/dev/sda":                        "/dev/sda",
		"serial:A|B":                      "serial:A|B",
		" mirror: serial:A1 | /dev/sdb ":  "mirror:serial:A1|/dev/sdb",
		"mirror:/dev/sda":                 "is not a mirror of two disks",
		"mirror:/dev/sda|/dev/sdb|/dev/c": "is not a mirror of two disks",
		"mirror:/dev/sda|":                "does not name a disk",
		"mirror:auto|/dev/sda":            "has auto, which is for a machine with one disk",
		"mirror:serial:a1|serial:A1":      "is a mirror of one disk twice",
		"mirror:wwn:5002538F4120000A|/dev/disk/by-id/wwn-0x5002538f4120000a": "is a mirror of one disk twice",
	} {
		targets, err := ParseTargets(name)
		got := ""
		if fault, is := errors.AsType[*NameError](err); is {
			got = fault.Problem
		} else if err == nil {
			got = targets.String()
		}
		if got != want {
			t.Errorf("%q: got %q, %v; want %q", name, got, err, want)
		}
	}
}

func FuzzParseTargets(f *testing.F) {
	f.Add("mirror:serial:A1|/dev/sdb")
	f.Fuzz(func(t *testing.T, name string) {
		targets, err := ParseTargets(name)
		if err != nil {
			return
		}
		if again, err := ParseTargets(targets.String()); err != nil || again.String() != targets.String() {
			t.Errorf("%q reads back as %v, %v", targets, again, err)
		}
	})
}
