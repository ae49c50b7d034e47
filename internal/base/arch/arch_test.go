package arch

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Arch{
		"amd64": AMD64, "x86_64": AMD64, " X86-64 ": AMD64, "arm64": ARM64, "AArch64": ARM64,
		"": "", "i386": "", "arm": "", "amd64,arm64": "",
	} {
		if got, err := Parse(text); got != want || (err == nil) != (want != "") {
			t.Errorf("Parse(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestHostAgreesWithUnameAndWithThisProgram(t *testing.T) {
	uname, err := exec.Command("uname", "-m").Output()
	if got := strings.TrimSpace(string(uname)); err != nil || got != Host.Kernel() {
		t.Errorf("uname says %q, %v; want %q", got, err, Host.Kernel())
	}
	program, err := os.Open(os.Args[0])
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	if got := OfProgram(program); got != Host {
		t.Errorf("this program is for %q, want %q", got, Host)
	}
}
