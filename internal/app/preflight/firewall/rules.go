package firewall

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// table is what nftables and iptables have in common. A rule that asks about
// something outside this model, such as a mark or the time of day, never matches,
// but casts doubt on a later drop.
type table struct {
	family, name string
	// iptables is the program that manages the table, or empty for nft.
	iptables string
	// usesSets shows that nft wrote rules in it, which iptables would misread.
	usesSets bool
	chains   map[string][]rule
	// entries are the chains that the kernel gives incoming packets to.
	entries []entry
}

type entry struct {
	chain          string
	dropsByDefault bool
}

type rule struct {
	conditions []condition
	verdict    verdict
	// target is the chain of a jump or a goto.
	target string
}

type verdict int

const (
	proceed verdict = iota
	accept
	drop
	leave
	jump
	goTo
)

// maxSteps bounds one packet's walk. The kernel refuses loops, but its listing
// is not atomic.
const maxSteps = 200_000

func (t *table) drops(e entry, p Packet) (drops, certain bool) {
	certain = true
	stack := [][]rule{t.chains[e.chain]}
	for steps := 0; len(stack) > 0 && steps < maxSteps; steps++ {
		top := len(stack) - 1
		if len(stack[top]) == 0 {
			stack = stack[:top]
			continue
		}
		r := stack[top][0]
		stack[top] = stack[top][1:]
		if slices.ContainsFunc(r.conditions, func(c condition) bool { return c.property != unknown && !c.holds(p) }) {
			continue
		}
		if slices.ContainsFunc(r.conditions, func(c condition) bool { return c.property == unknown }) {
			certain = certain && !t.mightSpare(r)
			continue
		}
		switch r.verdict {
		case accept, drop:
			return r.verdict == drop, certain
		case leave:
			stack = stack[:top]
		case jump:
			stack = append(stack, t.chains[r.target])
		case goTo:
			stack[top] = t.chains[r.target]
		}
	}
	return len(stack) == 0 && e.dropsByDefault, certain
}

// mightSpare reports whether a rule can keep a packet from the rules after it.
func (t *table) mightSpare(r rule) bool {
	return r.verdict != proceed && r.verdict != drop && (r.verdict != jump || len(t.chains[r.target]) > 0)
}

// property is something about a packet that a rule can ask.
type property int

const (
	unknown property = iota
	// absent is a property that our packets lack, such as an ICMP type.
	absent
	inInterface
	family
	protocol
	anyPort
	tcpPort
	udpPort
	tcpFlags
	source
	destination
	destinationType
	packetType
	connectionState
	connectionStatus
)

// condition holds if a property lies in one of its spans.
type condition struct {
	property property
	spans    []span
	negated  bool
}

// span is a word, a number or a subnet, or with high a range.
type span struct{ low, high string }

func (c condition) holds(p Packet) bool {
	contains := p.matcher(c.property)
	return contains != nil && slices.ContainsFunc(c.spans, contains) != c.negated
}

// matcher returns nil if the packet has no such property.
func (p Packet) matcher(asked property) func(span) bool {
	broadcast := p.Destination == netip.AddrFrom4([4]byte{255, 255, 255, 255})
	switch {
	case asked == inInterface:
		return func(s span) bool {
			prefix, wild := strings.CutSuffix(s.low, "*")
			return s.low == p.Interface || wild && strings.HasPrefix(p.Interface, prefix)
		}
	case asked == family:
		return oneOf("ip", "ipv4")
	case asked == protocol:
		return oneOf(p.Protocol, map[string]string{"tcp": "6", "udp": "17"}[p.Protocol])
	case asked == anyPort, asked == tcpPort && p.Protocol == "tcp", asked == udpPort && p.Protocol == "udp":
		return func(s span) bool { return s.containsPort(p.Port) }
	case asked == tcpFlags && p.Protocol == "tcp":
		return oneOf("syn")
	case asked == source:
		return func(s span) bool { return s.containsAddress(p.Source) }
	case asked == destination:
		return func(s span) bool { return s.containsAddress(p.Destination) }
	case (asked == destinationType || asked == packetType) && broadcast:
		return oneOf("broadcast")
	case asked == destinationType:
		return oneOf("local")
	case asked == packetType:
		return oneOf("host", "unicast")
	case asked == connectionState:
		return oneOf("new")
	case asked == connectionStatus:
		return oneOf()
	}
	return nil
}

func oneOf(words ...string) func(span) bool {
	return func(s span) bool { return slices.Contains(words, strings.ToLower(s.low)) }
}

func (s span) containsPort(port uint16) bool {
	low, err := strconv.Atoi(s.low)
	if s.high == "" {
		return err == nil && low == int(port)
	}
	high, _ := strconv.Atoi(s.high)
	return err == nil && low <= int(port) && int(port) <= high
}

func (s span) containsAddress(address netip.Addr) bool {
	if subnet, err := netip.ParsePrefix(s.low); err == nil {
		return subnet.Contains(address)
	}
	low, err := netip.ParseAddr(s.low)
	if s.high == "" {
		return low == address
	}
	high, _ := netip.ParseAddr(s.high)
	return err == nil && low.Compare(address) <= 0 && address.Compare(high) <= 0
}
