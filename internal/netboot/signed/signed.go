// Package signed takes firmware that has Secure Boot on through Debian's signed shim and GRUB to a
// Linux kernel. It has the names of their files, and writes GRUB's scripts.
package signed

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/ipxe"
)

const (
	// FirstScript is what the network GRUB looks for in its folder, which is the same for every machine.
	FirstScript = "grub.cfg"
	// Folder is that folder.
	Folder = "grub/"
)

// Shim names the loader that Microsoft has signed.
func Shim(a arch.Arch) string { return "shim" + a.UEFI() + ".efi" }

// SecondStage is the name under which shim fetches the next program from its own folder.
func SecondStage(a arch.Arch) string { return "grub" + a.UEFI() + ".efi" }

// NetworkGRUB names the build of GRUB that netboots.
func NetworkGRUB(a arch.Arch) string { return "grubnet" + a.UEFI() + ".efi" }

// DiscGRUB names the build of GRUB that starts from an ISO.
func DiscGRUB(a arch.Arch) string { return "gcd" + a.UEFI() + ".efi" }

// Step is a part of a script that can fail.
type Step string

// The steps.
const (
	Kernel    Step = "kernel"
	Signature Step = "signature"
	Initrd    Step = "initrd"
)

// Words returns texts as words of a script, in which they stay text. One that has spaces is several words, as for iPXE.
func Words(texts ...string) string {
	var words []string
	for word := range strings.FieldsSeq(strings.Join(texts, " ")) {
		words = append(words, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
	}
	return strings.Join(words, " ")
}

// Handover returns the FirstScript. It fetches the script called name in the machine's folder under folders.
func Handover(server netip.AddrPort, folders, name string) []byte {
	return fmt.Appendf(nil, "source \"(http,%s)%s${net_default_mac}/%s\"\n%s", server, folders, name, giveUp)
}

const giveUp = "echo Going on to the next boot device.\nsleep 10\nexit\n"

// Refusal returns a script that only shows why.
func Refusal(why string) []byte { return fmt.Appendf(nil, "echo Cannot netboot: %s\n", Words(why)) }

// Script returns a script that starts linux. If a Step fails, it fetches report/STEP.
func Script(linux ipxe.Linux, report string) ([]byte, error) {
	var files []string
	for _, address := range append([]string{report, linux.Kernel}, linux.Initrds...) {
		file, err := fileAt(address)
		if err != nil {
			return nil, err
		}
		files = append(files, Words(file))
	}
	var script strings.Builder
	if linux.Network != nil {
		writeMove(&script, *linux.Network)
	}
	fail := func(step Step) string { return fmt.Sprintf("source %s/%s\n%s", files[0], step, giveUp) }
	// Only Secure Boot locks GRUB down, and without it no signature is to blame.
	fmt.Fprintf(&script, "set refused=%s\nif [ \"$lockdown\" = y ]; then\nset refused=%s\nfi\n", Kernel, Signature)
	fmt.Fprintf(&script, "linux %s %s\nset errno=$?\nif [ $errno != 0 ]; then\n", files[1], Words(linux.Args...))
	// GRUB's numbers for errors differ between its builds, so a file that is surely unsigned shows this one's.
	fmt.Fprintf(&script, "linux %s/%s\nif [ $? = $errno ]; then\n%sfi\n%sfi\n", files[0], FirstScript, fail("$refused"), fail(Kernel))
	fmt.Fprintf(&script, "if initrd %s; then\nboot\n%sfi\n%s", strings.Join(files[2:], " "), fail("$refused"), fail(Initrd))
	return []byte(script.String()), nil
}

// writeMove relies on the firmware's interface having the name of its card.
func writeMove(script *strings.Builder, to ipxe.Network) {
	script.WriteString("set card=$net_default_interface\nnet_del_route $card:local\nnet_del_route $card:default\nnet_del_addr $card\n")
	// A new address brings a route to all of its class, which would keep a server in another subnet from the gateway.
	fmt.Fprintf(script, "net_add_addr own $card %s\nnet_del_route own:local\n", to.Address.Addr())
	fmt.Fprintf(script, "net_add_route near %s own\n", to.Address.Masked())
	if to.Gateway.Is4() {
		fmt.Fprintf(script, "net_add_route far 0.0.0.0/0 gw %s\n", to.Gateway)
	}
	if to.VLAN != 0 {
		fmt.Fprintf(script, "net_set_vlan own %d\n", to.VLAN)
	}
}

// fileAt returns GRUB's name for a URL.
func fileAt(address string) (string, error) {
	if err := ipxe.CheckURL(address); err != nil {
		return "", err
	}
	parsed, _ := url.Parse(address) // CheckURL has parsed it.
	if parsed.Scheme == "https" {
		return "", errors.New("HookOS cannot come from an https URL, since GRUB speaks no TLS: give an http one")
	}
	return fmt.Sprintf("(%s,%s)%s", parsed.Scheme, parsed.Host, parsed.RequestURI()), nil
}
