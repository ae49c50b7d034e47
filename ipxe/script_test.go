package ipxe

import (
	"math/rand/v2"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const kernelURL = "http://192.0.2.1/vmlinuz"

// commands splits a script as iPXE does: into lines, of which one that ends in a
// backslash goes on, then into words up to a comment, then at the operators.
func commands(script []byte) (all [][]string) {
	text := strings.ReplaceAll(string(script), "\\\n", "")
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		all = append(all, nil)
		for _, word := range strings.Fields(line) {
			if word[0] == '#' {
				break
			}
			if word == "||" || word == "&&" || word == ";" {
				all = append(all, nil)
			} else {
				all[len(all)-1] = append(all[len(all)-1], word)
			}
		}
	}
	return slices.DeleteFunc(all, func(command []string) bool { return len(command) == 0 })
}

func verbs(script []byte) (names []string) {
	for _, command := range commands(script) {
		names = append(names, command[0])
	}
	return names
}

func mustScript(t *testing.T, linux Linux) []byte {
	t.Helper()
	script, err := linux.Script()
	if err != nil {
		t.Fatal(err)
	}
	return script
}

// checkScript wants the first line that iPXE demands, each jump's label, and lines in this order.
func checkScript(t *testing.T, script []byte, lines ...string) {
	t.Helper()
	for _, command := range commands(script) {
		if command[0] == "goto" && !slices.Contains(verbs(script), ":"+command[1]) {
			t.Errorf("there is no label %s:\n%s", command[1], script)
		}
	}
	pattern := `\A#!ipxe`
	for _, line := range lines {
		pattern += `(?s:.*)\n` + regexp.QuoteMeta(line)
	}
	if !regexp.MustCompile(pattern).Match(script) {
		t.Errorf("want #!ipxe and then %q:\n%s", lines, script)
	}
}

func TestLinuxScript(t *testing.T) {
	linux := Linux{Kernel: kernelURL, Initrds: []string{"http://192.0.2.1/a", "http://192.0.2.1/b"}, Args: []string{"quiet", `name="a b"`}}
	script := mustScript(t, linux)
	checkScript(t, script,
		`kernel --name linux --timeout 30000 `+kernelURL+` initrd=initrd1 initrd=initrd0 quiet name="a b" ||`,
		"initrd --name initrd0 --timeout 30000 http://192.0.2.1/a ", "initrd --name initrd1 --timeout 30000 http://192.0.2.1/b ", "boot")
	if slices.Contains(verbs(script), "ifclose") {
		t.Errorf("the script leaves the network that DHCP gave:\n%s", script)
	}

	linux.Network = &Network{Address: netip.MustParsePrefix("198.51.100.7/25"), Gateway: netip.MustParseAddr("198.51.100.1"), VLAN: 120}
	checkScript(t, mustScript(t, linux), "vcreate --tag 120 ", "set ${boot-nic}/ip 198.51.100.7\n"+
		"set ${boot-nic}/netmask 255.255.255.128\nset ${boot-nic}/gateway 198.51.100.1\nifopen", "kernel ")
}

var hostileTexts = []string{
	"a\nshell", "a\rshell", "a || shell", "a && shell", "a ; shell", "a #b", `a\`, "${net0/mac}", "a\x00b", "a\tb", "é", "a\u0085b",
}

func TestTextThatIPXEWouldRunIsRefused(t *testing.T) {
	for _, text := range hostileTexts {
		for name, linux := range map[string]Linux{
			"argument": {Kernel: kernelURL, Args: []string{text}},
			"kernel":   {Kernel: kernelURL + text},
			"initrd":   {Kernel: kernelURL, Initrds: []string{kernelURL + text}},
		} {
			if script, err := linux.Script(); err == nil {
				t.Errorf("%q was taken in the %s:\n%s", text, name, script)
			}
		}
		if script, err := ChainScript(kernelURL + text); err == nil && !setting.MatchString(text) {
			t.Errorf("%q was taken in a URL:\n%s", text, script)
		}
	}
}

func TestURLFaultsKeepPasswordsToThemselves(t *testing.T) {
	for _, text := range []string{"http://me:hunter2@192.0.2.1/", "ftp://192.0.2.1/hunter2", "hunter2", "http://192.0.2.1/hunter2 x", "http://hunter2:x/"} {
		if err := CheckURL(text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want an error that does not repeat it", text, err)
		}
	}
}

// checkStaysText wants text to be refused, or to leave a script's commands as they were.
func checkStaysText(t *testing.T, text string) {
	for _, write := range []func(string) ([]byte, error){
		func(s string) ([]byte, error) { return Linux{Kernel: kernelURL, Args: []string{s, "last"}}.Script() },
		func(s string) ([]byte, error) {
			return Linux{Kernel: kernelURL + s, Initrds: []string{kernelURL + s}}.Script()
		},
		func(s string) ([]byte, error) { return ChainScript(kernelURL + setting.ReplaceAllString(s, "0")) },
		func(s string) ([]byte, error) { return FailScript(s), nil },
	} {
		plain, err := write("x")
		if err != nil {
			t.Fatal(err)
		}
		script, err := write(text)
		if err == nil && (!slices.Equal(verbs(script), verbs(plain)) || strings.Count(string(script), "${") != strings.Count(string(plain), "${")) {
			t.Fatalf("%q changes what the script does:\n%s", text, script)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{" ", " ", "\n", "|", "||", "&&", ";", "#", `\`, "$", "{", "}", "a", "=", `"`, ":", "\r", "%"}
	for range 3000 {
		var text strings.Builder
		for range random.IntN(6) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		checkStaysText(t, text.String())
	}
}

func FuzzScripts(f *testing.F) {
	for _, text := range hostileTexts {
		f.Add(text)
	}
	f.Fuzz(checkStaysText)
}
