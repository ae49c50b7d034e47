// Package bootargs is what the admin machine tells HookOS at boot: the kernel
// arguments, the small extra initrd that holds the agent's nonce, and the answers
// to a HookOS that has started without them.
package bootargs

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/ingot/ingot/internal/base/nic"
)

// The names hw_addr and vlan_id are Tinkerbell's.
const (
	keyServer      = "ingot_server"
	keyFingerprint = "ingot_fingerprint"
	keyAddress     = "ingot_address"
	keyGateway     = "ingot_gateway"
	keyNameservers = "ingot_nameservers"
	keyModules     = "ingot_modules"
	keyHome        = "ingot_home"
	keyPort        = "ingot_port"
	keyOtherPorts  = "ingot_other_ports"
	keyBond        = "ingot_bond"
	keyMTU         = "ingot_mtu"
	keyUnlisted    = "ingot_unlisted"
	keyMAC         = "hw_addr"
	keyVLAN        = "vlan_id"
)

// Fingerprint is the SHA-256 digest of a public key in PKIX form.
type Fingerprint [sha256.Size]byte

// Params is all that HookOS needs to reach the admin machine. None of it is
// secret or free text, so it is safe in a boot script.
type Params struct {
	// Server is the admin machine's TLS port for agents. An ISO lacks it, and HookOS then asks Home.
	Server      netip.AddrPort
	Fingerprint Fingerprint
	// NIC is the machine's network. With no address, HookOS asks for a lease.
	// It is not told its time servers, routes and IPv6 address.
	nic.NIC
	// Port is the one of the NIC's ports that has netbooted. It is nil if HookOS has to find one.
	Port net.HardwareAddr
	// Home is the URL of the machine's folder on the admin machine.
	Home Home
	// Unlisted says that the machine is only to be looked at, unless Home says otherwise.
	Unlisted bool
	// Modules is the URL of the kernel modules that HookOS does not carry. It may be empty.
	Modules string
}

// ModulesArg returns the kernel argument that sets Params.Modules. Args leaves that out,
// since it goes with the kernel's own URL, and whoever checks that must check this one too.
func ModulesArg(url string) string { return keyModules + "=" + url }

// Args returns p as kernel arguments.
func (p Params) Args() []string {
	var args []string
	if p.Server.IsValid() {
		args = append(args, keyServer+"="+p.Server.String(), keyFingerprint+"="+hex.EncodeToString(p.Fingerprint[:]))
	}
	args = append(args, keyMAC+"="+p.MAC.String())
	if len(p.OtherPorts) > 0 {
		args = append(args, keyOtherPorts+"="+join(p.OtherPorts, net.HardwareAddr.String))
	}
	if p.Bond != "" {
		args = append(args, keyBond+"="+string(p.Bond))
	}
	if p.MTU != 0 {
		args = append(args, keyMTU+"="+strconv.Itoa(p.MTU))
	}
	if p.Port != nil {
		args = append(args, keyPort+"="+p.Port.String())
	}
	if p.Home != "" {
		args = append(args, keyHome+"="+string(p.Home))
	}
	if p.Unlisted {
		args = append(args, keyUnlisted+"=true")
	}
	if p.Address.IsValid() {
		args = append(args, keyAddress+"="+p.Address.String())
	}
	if p.Gateway.IsValid() {
		args = append(args, keyGateway+"="+p.Gateway.WithZone("").String())
	}
	if len(p.Nameservers) > 0 {
		args = append(args, keyNameservers+"="+join(p.Nameservers, func(server netip.Addr) string { return server.WithZone("").String() }))
	}
	if p.VLAN != 0 {
		args = append(args, keyVLAN+"="+strconv.Itoa(p.VLAN))
	}
	return args
}

func join[T any](values []T, spell func(T) string) string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = spell(value)
	}
	return strings.Join(texts, ",")
}

// Parse reads Params from a kernel command line. As for the kernel, the last of
// a repeated argument counts.
func Parse(cmdline string) (Params, error) {
	values := map[string]string{}
	for field := range strings.FieldsSeq(cmdline) {
		key, value, _ := strings.Cut(field, "=")
		values[key] = value
	}
	r := &reader{values: values}
	params := Params{
		NIC: nic.NIC{
			MAC:         required(r, keyMAC, net.ParseMAC),
			OtherPorts:  optional(r, keyOtherPorts, listOf(net.ParseMAC)),
			Address:     optional(r, keyAddress, netip.ParsePrefix),
			Gateway:     optional(r, keyGateway, netip.ParseAddr),
			Nameservers: optional(r, keyNameservers, listOf(netip.ParseAddr)),
			VLAN:        optional(r, keyVLAN, parseVLAN),
			Bond:        optional(r, keyBond, nic.ParseBondMode),
			MTU:         optional(r, keyMTU, strconv.Atoi),
		},
		Port:     optional(r, keyPort, net.ParseMAC),
		Home:     Home(values[keyHome]),
		Unlisted: optional(r, keyUnlisted, strconv.ParseBool),
		Modules:  values[keyModules],
	}
	if params.Home == "" || values[keyServer] != "" {
		params.Server = required(r, keyServer, netip.ParseAddrPort)
		params.Fingerprint = required(r, keyFingerprint, parseFingerprint)
	}
	return params, errors.Join(r.faults...)
}

type reader struct {
	values map[string]string
	faults []error
}

func required[T any](r *reader, key string, parse func(string) (T, error)) T {
	if r.values[key] == "" {
		r.faults = append(r.faults, fmt.Errorf("kernel argument %s is missing: boot HookOS through Ingot's own iPXE script", key))
	}
	return optional(r, key, parse)
}

func optional[T any](r *reader, key string, parse func(string) (T, error)) (value T) {
	text := r.values[key]
	if text == "" {
		return value
	}
	value, err := parse(text)
	if err != nil {
		r.faults = append(r.faults, fmt.Errorf("kernel argument %s=%s: %w", key, text, err))
	}
	return value
}

func parseFingerprint(text string) (Fingerprint, error) {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != sha256.Size {
		return Fingerprint{}, errors.New("want 64 hexadecimal digits")
	}
	return Fingerprint(raw), nil
}

func parseVLAN(text string) (int, error) {
	id, err := strconv.Atoi(text)
	if err != nil || id < 1 || id > nic.MaxVLAN {
		return 0, fmt.Errorf("want a number from 1 to %d", nic.MaxVLAN)
	}
	return id, nil
}

// listOf returns a parser of what join writes.
func listOf[T any](parse func(string) (T, error)) func(string) ([]T, error) {
	return func(text string) (values []T, err error) {
		for item := range strings.SplitSeq(text, ",") {
			value, err := parse(item)
			if err != nil {
				return nil, err
			}
			values = append(values, value)
		}
		return values, nil
	}
}
