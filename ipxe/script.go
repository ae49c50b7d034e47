package ipxe

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"unicode"
)

// The scripts keep to commands that every stock build since 2019 has. They
// pause with prompt, because sleep is not among those.
//
//go:embed scripts/*.ipxe
var scriptFiles embed.FS

var scripts = template.Must(template.New("").Funcs(template.FuncMap{
	"netmask": func(p netip.Prefix) string { return net.IP(net.CIDRMask(p.Bits(), 32)).String() },
}).ParseFS(scriptFiles, "scripts/*.ipxe"))

// setting matches the use of one of iPXE's settings, such as ${mac} or ${net0/mac:hexhyp}.
var setting = regexp.MustCompile(`\$\{[\w./:-]+\}`)

// Linux is a kernel to start.
type Linux struct {
	// Kernel is a URL.
	Kernel string
	// Initrds are URLs. They are fetched in this order, after the kernel. All
	// but the first must be a multiple of four bytes long, as a plain cpio
	// archive is, and no two should hold the same file.
	Initrds []string
	Args    []string
	// Network, if set, replaces what DHCP gave iPXE before anything is fetched.
	Network *Network
}

// Network is a static IPv4 configuration. All but Address may be zero.
type Network struct {
	Address    netip.Prefix
	Gateway    netip.Addr
	Nameserver netip.Addr
	VLAN       int
}

// Script returns a script that starts l. It tries a few times, and then says
// what it could not do and returns to the firmware.
func (l Linux) Script() ([]byte, error) {
	faults := []error{CheckURL(l.Kernel)}
	for _, initrd := range l.Initrds {
		faults = append(faults, CheckURL(initrd))
	}
	for _, arg := range l.Args {
		faults = append(faults, CheckText(arg))
	}
	if l.Network != nil && !l.Network.Address.Addr().Is4() {
		faults = append(faults, fmt.Errorf("%s is not an IPv4 address", l.Network.Address))
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	// Under UEFI, an iPXE older than 2023 leaves it to the kernel to read the
	// files that initrd= names. The kernel joins them with no padding, yet finds
	// an archive only at a multiple of four bytes. So the first one goes last.
	var args []string
	for i := range slices.Backward(l.Initrds) {
		args = append(args, fmt.Sprintf("initrd=initrd%d", i))
	}
	l.Args = append(args, l.Args...)
	return render("linux.ipxe", l)
}

// ChainScript returns a script that hands over to the script or program at target.
func ChainScript(target string) ([]byte, error) {
	// iPXE splits a line into words before it expands them, so a setting's value can only be a part of the URL.
	if err := CheckURL(setting.ReplaceAllString(target, "0")); err != nil {
		return nil, err
	}
	return render("chain.ipxe", target)
}

// dhcpRounds of about 15 seconds each outlast a switch port that forwards nothing for a minute after its link comes up.
const dhcpRounds = 6

// Scriptlet returns one line that does for a BIOS loader what autoexec.ipxe does for
// an EFI one. Left to itself the loader resets the NIC, and gives DHCP one round.
func Scriptlet() string {
	return strings.Join(slices.Repeat([]string{"ifconf -c dhcp"}, dhcpRounds), " || ") + " && chain -a ${filename}"
}

// FailScript returns a script that shows why on the console, and returns to the firmware.
func FailScript(why string) []byte {
	return fmt.Appendf(nil, "#!ipxe\necho Cannot netboot: %s\nprompt --timeout 10000 Going on to the next boot device. ||\nexit 1\n", asText(why))
}

// WaitScript returns a script that shows why on the console, and after a moment
// asks for the machine's script again.
func (s *Server) WaitScript(mac net.HardwareAddr, why string) []byte {
	return fmt.Appendf(nil, "#!ipxe\nprompt --timeout 3000 Waiting: %s ||\nchain --replace --autofree %s?arch=${buildarch}\n", asText(why), s.ScriptURL(mac))
}

// Except returns one of this package's scripts, changed so that an iPXE which was
// built for one of buildArchs does not run it. That asks for the machine's script
// again, with its Client.BuildArch.
func (s *Server) Except(script []byte, mac net.HardwareAddr, buildArchs ...string) []byte {
	const magic = "#!ipxe\n"
	start := []byte(magic)
	for _, name := range buildArchs {
		start = fmt.Appendf(start, "iseq ${buildarch} %s && chain --replace --autofree %s?arch=%[1]s ||\n", url.QueryEscape(name), s.ScriptURL(mac))
	}
	return append(start, bytes.TrimPrefix(script, []byte(magic))...)
}

// asText leaves out the words that iPXE would act on.
func asText(why string) string {
	words := strings.Fields(why)
	for i, word := range words {
		if CheckText(word) != nil {
			words[i] = "..."
		}
	}
	return strings.Join(words, " ")
}

func render(name string, data any) ([]byte, error) {
	var script bytes.Buffer
	err := scripts.ExecuteTemplate(&script, name, data)
	return script.Bytes(), err
}

// CheckText refuses text that iPXE would take for more than text. Its scripts
// have no way to quote.
func CheckText(text string) error {
	if strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII || unicode.IsControl(r) }) {
		return fmt.Errorf("%q cannot go in an iPXE script: use printable ASCII on one line", text)
	}
	for word := range strings.FieldsSeq(text) {
		if word == "||" || word == "&&" || word == ";" || word[0] == '#' || strings.HasSuffix(word, `\`) || strings.Contains(word, "${") {
			return fmt.Errorf("%q cannot go in an iPXE script, which gives %q a meaning of its own", text, word)
		}
	}
	return nil
}

// CheckURL refuses text that a script cannot fetch. Its error does not repeat
// the URL, which may hold a password.
func CheckURL(text string) error {
	parsed, err := url.Parse(text)
	switch {
	case err != nil || parsed.Host == "" || !slices.Contains([]string{"http", "https", "tftp"}, parsed.Scheme):
		return errors.New("want a URL that starts with http://, https:// or tftp://")
	case parsed.User != nil:
		return errors.New("want a URL with no login, since anyone on the network can read a boot script")
	case strings.Contains(text, " ") || CheckText(text) != nil:
		return errors.New(`want a URL in which spaces, "${", backslashes and all but ASCII are percent-encoded`)
	default:
		return nil
	}
}
