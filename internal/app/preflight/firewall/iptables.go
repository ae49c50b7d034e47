package firewall

import (
	"slices"
	"strings"

	"github.com/google/shlex"
)

// parseIptables reads what program's -save companion prints.
func parseIptables(program, listing string) []*table {
	var tables []*table
	for line := range strings.Lines(listing) {
		if name, found := strings.CutPrefix(line, "*"); found {
			tables = append(tables, &table{name: strings.TrimSpace(name), iptables: program, chains: map[string][]rule{}})
			continue
		}
		words, err := shlex.Split(line)
		if err != nil || len(words) < 2 || len(tables) == 0 {
			continue
		}
		t := tables[len(tables)-1]
		if chain, declared := strings.CutPrefix(words[0], ":"); declared {
			t.chains[chain] = []rule{}
			if chain == "INPUT" || chain == "PREROUTING" {
				t.entries = append(t.entries, entry{chain: chain, dropsByDefault: words[1] == "DROP"})
			}
		} else if words[0] == "-A" {
			t.chains[words[1]] = append(t.chains[words[1]], iptablesRule(words[2:]))
		}
	}
	return tables
}

func iptablesRule(words []string) rule {
	var r rule
	for len(words) > 1 {
		negated := words[0] == "!"
		if negated {
			words = words[1:]
		}
		// An option's values run up to the next option, but a comment can look like one.
		option, end := words[0], 1
		for end < len(words) && (option == "--comment" && end == 1 || words[end] != "!" && !strings.HasPrefix(words[end], "-")) {
			end++
		}
		value := strings.Join(words[1:end], " ")
		words = words[end:]
		switch option {
		case "-j":
			// Any other target is a chain, or acts like an empty one, as LOG does.
			r.verdict, r.target = jump, value
			if v, final := map[string]verdict{"ACCEPT": accept, "DROP": drop, "REJECT": drop, "RETURN": leave}[value]; final {
				r.verdict = v
			}
			return r
		case "-g":
			r.verdict, r.target = goTo, value
			return r
		case "--comment", "--limit", "--limit-burst":
			continue
		case "-m":
			if slices.Contains([]string{"tcp", "udp", "multiport", "conntrack", "state", "addrtype", "pkttype", "iprange", "comment", "limit"}, value) {
				continue
			}
		case "--tcp-flags":
			// Of the flags under the mask, an opening packet has only SYN.
			mask, set, _ := strings.Cut(value, " ")
			if value = ""; set == "SYN" && strings.Contains(mask, "SYN") || set == "NONE" && !strings.Contains(mask, "SYN") {
				value = "syn"
			}
		}
		r.conditions = append(r.conditions, iptablesCondition(option, value, negated))
	}
	return r
}

func iptablesCondition(option, value string, negated bool) condition {
	c := condition{negated: negated}
	rangeMark := ":"
	switch option {
	case "-i":
		if prefix, wild := strings.CutSuffix(value, "+"); wild {
			value = prefix + "*"
		}
		return condition{property: inInterface, spans: []span{{low: value}}, negated: negated}
	case "-p":
		c.property = protocol
	case "--dport", "--dports", "--ports":
		c.property = anyPort
	case "--tcp-flags":
		c.property = tcpFlags
	case "-s", "--src-range":
		c.property, rangeMark = source, "-"
	case "-d", "--dst-range":
		c.property, rangeMark = destination, "-"
	case "--dst-type":
		c.property = destinationType
	case "--pkt-type":
		c.property = packetType
	case "--ctstate", "--state":
		c.property = connectionState
	}
	for item := range strings.SplitSeq(value, ",") {
		low, high, _ := strings.Cut(item, rangeMark)
		c.spans = append(c.spans, span{low, high})
	}
	return c
}
