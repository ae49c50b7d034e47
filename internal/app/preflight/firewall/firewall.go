// Package firewall works out whether this host's packet filter would drop what a
// netbooting machine sends. ufw and firewalld need no code of their own, since
// both act through the rules that nft and iptables-save print.
package firewall

import (
	"context"
	"fmt"
	"net/netip"
	"os/exec"
	"slices"
	"strings"

	"github.com/ingot/ingot/internal/base/shell"
	"github.com/ingot/ingot/internal/image/debian"
)

// Packet is the first packet of an exchange, on its way in.
type Packet struct {
	Interface string
	// Protocol is "udp" or "tcp".
	Protocol            string
	Source, Destination netip.Addr
	Port                uint16
}

func (p Packet) String() string { return fmt.Sprintf("%s %d", strings.ToUpper(p.Protocol), p.Port) }

// Block is one filter's refusal of some packets.
type Block struct {
	// Filter names it as its owner would know it.
	Filter  string
	Dropped []Packet
	// Certain is false if a rule that could not be judged might let them all in.
	Certain bool
	// Command opens their ports.
	Command string
}

// Rules are the packet filters of a network namespace.
type Rules struct{ tables []*table }

// Read lists the calling thread's rules. It leaves out those that cannot be
// listed, for want of the program or of the privilege.
func Read(ctx context.Context) Rules {
	tables := parseNftables(list(ctx, "nft", "--json", "list", "ruleset"))
	// A table of iptables-nft is in both listings, and nft's hides its matches.
	for _, t := range parseIptables("iptables-nft", string(list(ctx, "iptables-nft-save"))) {
		if i := slices.IndexFunc(tables, func(twin *table) bool { return twin.family == "ip" && twin.name == t.name }); i >= 0 {
			if tables[i].usesSets {
				continue
			}
			tables[i].entries = slices.DeleteFunc(tables[i].entries, func(e entry) bool { return t.chains[e.chain] != nil })
		}
		tables = append(tables, t)
	}
	return Rules{append(tables, parseIptables("iptables-legacy", string(list(ctx, "iptables-legacy-save")))...)}
}

// Blocks returns the filters that would drop any of the packets.
func (r Rules) Blocks(packets []Packet) []Block {
	var blocks []Block
	for _, t := range r.tables {
		for _, entry := range t.entries {
			var dropped []Packet
			anyCertain := false
			for _, p := range packets {
				if drops, certain := t.drops(entry, p); drops {
					dropped, anyCertain = append(dropped, p), anyCertain || certain
				}
			}
			if len(dropped) > 0 {
				block := t.block(entry.chain, dropped)
				block.Certain = anyCertain
				blocks = append(blocks, block)
			}
		}
	}
	return blocks
}

// list returns what a program prints, or nothing if it is missing or fails.
func list(ctx context.Context, program string, args ...string) []byte {
	path, err := debian.Find(program)
	if err != nil {
		return nil
	}
	output, err := exec.CommandContext(ctx, path, args...).Output()
	if err != nil {
		return nil
	}
	return output
}

// block words the remedy for whatever manages the table, since a manager undoes
// changes made behind its back.
func (t *table) block(chain string, dropped []Packet) Block {
	block := Block{Dropped: dropped}
	device := shell.Word(dropped[0].Interface)
	var commands []string
	perProtocol := func(command func(protocol, ports string) string) {
		for _, protocol := range []string{"udp", "tcp"} {
			var ports []string
			for _, p := range dropped {
				if p.Protocol == protocol {
					ports = append(ports, fmt.Sprint(p.Port))
				}
			}
			if len(ports) > 0 {
				commands = append(commands, "sudo "+command(protocol, strings.Join(ports, ",")))
			}
		}
	}
	switch {
	case t.chains["ufw-before-input"] != nil:
		block.Filter = "ufw"
		perProtocol(func(protocol, ports string) string {
			return fmt.Sprintf("ufw allow in on %s to any port %s proto %s", device, ports, protocol)
		})
	case t.name == "firewalld" || t.chains["INPUT_ZONES"] != nil:
		block.Filter = "firewalld"
		command := fmt.Sprintf(`sudo firewall-cmd --zone="$(firewall-cmd --get-zone-of-interface=%s || firewall-cmd --get-default-zone)"`, device)
		for _, p := range dropped {
			command += fmt.Sprintf(" --add-port=%d/%s", p.Port, p.Protocol)
		}
		commands = []string{command}
	case t.iptables != "":
		block.Filter = fmt.Sprintf("iptables (table %s, chain %s)", t.name, chain)
		perProtocol(func(protocol, ports string) string {
			return fmt.Sprintf("%s -t %s -I %s -i %s -p %s -m multiport --dports %s -j ACCEPT",
				t.iptables, t.name, chain, device, protocol, ports)
		})
	default:
		block.Filter = fmt.Sprintf("nftables (table %s %s, chain %s)", t.family, t.name, chain)
		perProtocol(func(protocol, ports string) string {
			return "nft " + shell.Word(fmt.Sprintf("insert rule %s %s %s iifname %q %s dport { %s } accept",
				t.family, t.name, chain, dropped[0].Interface, protocol, ports))
		})
	}
	block.Command = strings.Join(commands, " && ")
	return block
}
