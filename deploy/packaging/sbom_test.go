package main

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/base/arch"
)

func TestTheSBOMListsGoModulesAndDebiansPackagesOnce(t *testing.T) {
	r := smallRelease(t, "v1.2.0")
	self, err := os.Executable()
	for _, program := range []string{"bin/ingot", "bin/ingot-agent"} {
		err = errors.Join(err, os.Remove(program), os.Symlink(self, program))
	}
	const licences = "A preface\nof two lines.\n\nipxe 1.21+git-2\nshim-signed 1:15.8\n\n======== a text\n"
	if err := errors.Join(err, r.add(r.shared, "share/ingot/hookos/licences-x86_64.txt", []byte(licences)), r.writeSBOM(arch.Host, ".")); err != nil {
		t.Fatal(err)
	}
	got := shell(t, `python3 -c 'import json, sys; b = json.load(sys.stdin); print(b["bomFormat"], *(c["purl"] for c in b["components"]))' <ingot_1.2.0_*.cdx.json`)
	for _, want := range []string{
		"CycloneDX pkg:deb/debian/ipxe@1.21%2Bgit-2 pkg:deb/debian/shim-signed@1:15.8 pkg:golang/",
		" pkg:golang/github.com/klauspost/compress@v", " pkg:golang/stdlib@1.",
	} {
		if strings.Count(got, want) != 1 {
			t.Errorf("want %q once in %s", want, got)
		}
	}
}
