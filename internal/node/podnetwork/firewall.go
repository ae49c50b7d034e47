package podnetwork

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// Gate is what becomes of a new connection from or to a pod.
type Gate int

// The gates. Judged ones are dropped while no Judge runs.
const (
	Open Gate = iota + 1
	Closed
	Judged
)

// Firewall is the node's own tables in nftables. They outlast the process.
type Firewall struct {
	ranges []netip.Prefix
	// gate is zero until this process has set it.
	gate Gate
}

// NewFirewall takes the range of all pods in each family, which may be zero, and changes nothing.
func NewFirewall(ranges ...netip.Prefix) *Firewall {
	f := &Firewall{}
	for _, pods := range given(ranges) {
		f.ranges = append(f.ranges, pods.Masked())
	}
	return f
}

func familyOf(pods netip.Prefix) nftables.TableFamily {
	if pods.Addr().Is6() {
		return nftables.TableFamilyIPv6
	}
	return nftables.TableFamilyIPv4
}

// gateChain comes just after kube-proxy has put a pod in a Service's place. There it also sees what
// pods send to their own node, and older kernels do not lose one of two DNS queries that wait together.
func gateChain() *nftables.Chain {
	return &nftables.Chain{
		Table: &nftables.Table{Name: "ingot-policy", Family: nftables.TableFamilyINet},
		Name:  "prerouting", Type: nftables.ChainTypeFilter,
		Hooknum: nftables.ChainHookPrerouting, Priority: nftables.ChainPriorityRef(*nftables.ChainPriorityNATDest + 5),
	}
}

func masqueradeChain(family nftables.TableFamily) *nftables.Chain {
	return &nftables.Chain{
		Table: &nftables.Table{Name: "ingot-masquerade", Family: family},
		Name:  "postrouting", Type: nftables.ChainTypeNAT,
		Hooknum: nftables.ChainHookPostrouting, Priority: nftables.ChainPriorityNATSource,
	}
}

// Start closes the gate, unless an earlier process has set it since the node started.
func (f *Firewall) Start() error {
	if isInstalled() {
		return nil
	}
	return f.Set(Closed)
}

// StopQueueing closes a gate that an earlier process may have left Judged.
func (f *Firewall) StopQueueing() error {
	if f.gate == Open {
		return nil
	}
	return f.Set(Closed)
}

func isInstalled() bool {
	table := gateChain().Table
	_, err := new(nftables.Conn).ListTableOfFamily(table.Name, table.Family)
	return err == nil
}

// Set replaces the rules in one step. It also mends tables that someone has deleted.
func (f *Firewall) Set(gate Gate) error {
	if gate == f.gate && isInstalled() {
		return nil
	}
	var rules [][]expr.Any
	switch gate {
	case Open:
	case Closed:
		rules = f.rulesEndingIn(&expr.Verdict{Kind: expr.VerdictDrop})
	case Judged:
		rules = f.rulesEndingIn(&expr.Queue{Num: queueNumber})
	}
	if err := f.write(rules); err != nil {
		return err
	}
	f.gate = gate
	return nil
}

func (f *Firewall) write(gateRules [][]expr.Any) error {
	var batch nftables.Conn
	fill := func(chain *nftables.Chain, rules ...[]expr.Any) {
		batch.AddTable(chain.Table)
		batch.FlushChain(batch.AddChain(chain))
		for _, rule := range rules {
			batch.AddRule(&nftables.Rule{Table: chain.Table, Chain: chain, Exprs: rule})
		}
	}
	fill(gateChain(), gateRules...)
	for _, pods := range f.ranges {
		// Pods see each other's own addresses. Everyone else sees the node's.
		leaves := slices.Concat(source(expr.CmpOpEq, pods), destination(expr.CmpOpNeq, pods))
		fill(masqueradeChain(familyOf(pods)), append(leaves, &expr.Masq{}))
	}
	if err := batch.Flush(); err != nil {
		return fmt.Errorf("setting the firewall, which takes the kernel's modules nf_tables, nft_ct, nft_masq and nft_queue: %w", err)
	}
	return nil
}

// rulesEndingIn gives the verdict to each new connection of which a policy can tell, and drops the others.
func (f *Firewall) rulesEndingIn(verdict expr.Any) [][]expr.Any {
	drop := []expr.Any{&expr.Verdict{Kind: expr.VerdictDrop}}
	accept := []expr.Any{&expr.Verdict{Kind: expr.VerdictAccept}}
	isInvalid := state(expr.CtStateBitINVALID)
	fromBridge := meta(expr.MetaKeyIIFNAME, []byte(bridgeName+"\x00"))
	rules := [][]expr.Any{slices.Concat(state(expr.CtStateBitESTABLISHED|expr.CtStateBitRELATED), accept)}
	rule := func(parts ...[]expr.Any) { rules = append(rules, slices.Concat(parts...)) }
	for _, pods := range f.ranges {
		isFamily := meta(expr.MetaKeyNFPROTO, []byte{byte(familyOf(pods))})
		fromPod, toPod := slices.Concat(fromBridge, isFamily), slices.Concat(isFamily, destination(expr.CmpOpEq, pods))
		if pods.Addr().Is6() {
			// This is what ARP is to IPv4, which never comes here.
			rule(fromPod, isNeighbourDiscovery(), accept)
			// A pod also listens on link-local and multicast addresses, of which no policy knows.
			rule(fromPod, destination(expr.CmpOpEq, netip.MustParsePrefix("fe80::/10")), drop)
			rule(fromPod, destination(expr.CmpOpEq, netip.MustParsePrefix("ff00::/8")), drop)
			// The Judge sees only a packet's start, and its library reads past that after a long chain of these.
			for _, extension := range []byte{unix.IPPROTO_HOPOPTS, unix.IPPROTO_ROUTING, unix.IPPROTO_FRAGMENT, unix.IPPROTO_DSTOPTS} {
				rule(fromPod, hasNextHeader(extension), drop)
				rule(toPod, hasNextHeader(extension), drop)
			}
		}
		// No policy would apply to a pod that makes up an address from outside.
		rule(fromPod, source(expr.CmpOpNeq, pods), drop)
		for _, way := range [][]expr.Any{fromPod, toPod} {
			// The Judge's library panics at a TCP header that is cut short.
			rule(way, isInvalid, drop)
			rule(way, []expr.Any{verdict})
		}
	}
	// Pods have link-local IPv6 addresses even in a cluster that has only IPv4.
	rule(fromBridge, drop)
	return rules
}
