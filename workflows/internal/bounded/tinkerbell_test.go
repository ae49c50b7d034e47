package bounded

import (
	"strings"
	"testing"
)

func TestTinkerbellFunctions(t *testing.T) {
	data := map[string]any{"disk": "/dev/nvme0n1", "empty": "", "disks": strings.Fields("/dev/sda /dev/nvme0n1 /dev/disk/by-id/x auto serial:S1 wwn:5a")}
	for text, want := range map[string]string{
		`{{range .disks}}{{formatPartition . 2}} {{end}}`:                         "/dev/sda2 /dev/nvme0n1p2 /dev/disk/by-id/x-part2 auto-part2 serial:S1-part2 wwn:5a-part2 ",
		`{{netmaskToPrefixLength "255.255.240.0"}} {{netmaskToCIDR "255.0.0.0"}}`: "20 8",
		`{{unset (dict "a" 1 "b" 2) "a"}}`:                                        "map[b:2]",
		`{{fromYaml "a: [1, b]" | toYaml}}`:                                       "a:\n- 1\n- b",
		`{{hasPrefix "/dev/nv" .disk}} {{.disk | hasSuffix "n1"}} {{contains "nvme" .disk}} {{contains .disk "x /dev/nvme0n1"}}`: "true true true true",
		`{{if and (hasPrefix .disk "/dev/nv") (hasSuffix .disk "n1")}}{{contains .disk "nvme"}}{{end}}`:                          "true",
		`{{hasPrefix .disk "/dev/sd"}} {{hasPrefix .empty "/dev/sd"}} {{hasPrefix "/dev/nvme0n1p1" .disk}}`:                      "false false false",
	} {
		if got, err := Execute(text, data); err != nil || string(got.Text) != want {
			t.Errorf("%s: got %q, %v, want %q", text, got.Text, err, want)
		}
	}
	for text, want := range map[string]string{
		`{{netmaskToPrefixLength "255.0.255.0"}}`:                                "is not a netmask",
		`{{fromYaml "&a [*a]"}}`:                                                 "contains itself",
		`{{fromYaml (print "[&a " (repeat 50000 "x") (repeat 5000 ",*a") "]")}}`: "too large a value",
		`{{$l := list}}{{range 64}}{{$l = list (toYaml $l) $l}}{{end}}`:          "too large a value",
	} {
		if _, err := Execute(text, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %.200v, want %q", text, err, want)
		}
	}
}
