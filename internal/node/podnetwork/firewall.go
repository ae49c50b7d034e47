package podnetwork

import (
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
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

const (
	// queueNumber is the kernel's queue to the Judge.
	queueNumber = 100
	// These are where an IPv4 header has its addresses.
	sourceOffset, destinationOffset = 12, 16
)

// Firewall is the node's own tables in nftables. They outlast the process.
type Firewall struct {
	pods netip.Prefix
	// gate is zero until this process has set it.
	gate Gate
}

// NewFirewall takes the range of all pods, and changes nothing.
func NewFirewall(pods netip.Prefix) *Firewall { return &Firewall{pods: pods.Masked()} }

// gateChain comes just after kube-proxy has put a pod in a Service's place. There it also sees what
// pods send to their own node, and older kernels do not lose one of two DNS queries that wait together.
func gateChain() *nftables.Chain {
	return &nftables.Chain{
		Table: &nftables.Table{Name: "ingot-policy", Family: nftables.TableFamilyINet},
		Name:  "prerouting", Type: nftables.ChainTypeFilter,
		Hooknum: nftables.ChainHookPrerouting, Priority: nftables.ChainPriorityRef(*nftables.ChainPriorityNATDest + 5),
	}
}

func masqueradeChain() *nftables.Chain {
	return &nftables.Chain{
		Table: &nftables.Table{Name: "ingot-masquerade", Family: nftables.TableFamilyIPv4},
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
	var batch nftables.Conn
	fill := func(chain *nftables.Chain, rules ...[]expr.Any) {
		batch.AddTable(chain.Table)
		batch.FlushChain(batch.AddChain(chain))
		for _, rule := range rules {
			batch.AddRule(&nftables.Rule{Table: chain.Table, Chain: chain, Exprs: rule})
		}
	}
	fill(gateChain(), f.gateRules(gate)...)
	if f.pods.IsValid() {
		// Pods see each other's own addresses. Everyone else sees the node's.
		leaves := slices.Concat(f.inPods(sourceOffset, expr.CmpOpEq), f.inPods(destinationOffset, expr.CmpOpNeq))
		fill(masqueradeChain(), append(leaves, &expr.Masq{}))
	}
	if err := batch.Flush(); err != nil {
		return fmt.Errorf("setting the firewall, which takes the kernel's modules nf_tables, nft_ct, nft_masq and nft_queue: %w", err)
	}
	f.gate = gate
	return nil
}

func (f *Firewall) gateRules(gate Gate) [][]expr.Any {
	if gate == Open {
		return nil
	}
	drop := []expr.Any{&expr.Verdict{Kind: expr.VerdictDrop}}
	verdict := drop
	if gate == Judged {
		verdict = []expr.Any{&expr.Queue{Num: queueNumber}}
	}
	isInvalid := state(expr.CtStateBitINVALID)
	fromBridge := meta(expr.MetaKeyIIFNAME, []byte(bridgeName+"\x00"))
	isIPv4, isIPv6 := meta(expr.MetaKeyNFPROTO, []byte{unix.NFPROTO_IPV4}), meta(expr.MetaKeyNFPROTO, []byte{unix.NFPROTO_IPV6})
	toPod := slices.Concat(isIPv4, f.inPods(destinationOffset, expr.CmpOpEq))
	return [][]expr.Any{
		append(state(expr.CtStateBitESTABLISHED|expr.CtStateBitRELATED), &expr.Verdict{Kind: expr.VerdictAccept}),
		// Pods have link-local IPv6 addresses, of which no policy knows.
		slices.Concat(fromBridge, isIPv6, drop),
		// No policy would apply to a pod that makes up an address from outside.
		slices.Concat(fromBridge, isIPv4, f.inPods(sourceOffset, expr.CmpOpNeq), drop),
		// The Judge's library panics at a TCP header that is cut short.
		slices.Concat(fromBridge, isInvalid, drop),
		slices.Concat(toPod, isInvalid, drop),
		slices.Concat(fromBridge, verdict),
		slices.Concat(toPod, verdict),
	}
}

// state matches a packet whose connection is in any of these.
func state(bits uint32) []expr.Any {
	mask := binaryutil.NativeEndian.PutUint32(bits)
	return append([]expr.Any{&expr.Ct{Key: expr.CtKeySTATE, Register: 1}}, masked(mask, expr.CmpOpNeq, make([]byte, len(mask)))...)
}

func meta(key expr.MetaKey, value []byte) []expr.Any {
	return []expr.Any{&expr.Meta{Key: key, Register: 1}, &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: value}}
}

// inPods compares the address at an offset of the IPv4 header with the range of pods.
func (f *Firewall) inPods(offset uint32, op expr.CmpOp) []expr.Any {
	load := &expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: net.IPv4len}
	return append([]expr.Any{load}, masked(net.CIDRMask(f.pods.Bits(), 8*net.IPv4len), op, f.pods.Addr().AsSlice())...)
}

// masked compares some bits of what has just been loaded.
func masked(mask []byte, op expr.CmpOp, value []byte) []expr.Any {
	return []expr.Any{
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: uint32(len(mask)), Mask: mask, Xor: make([]byte, len(mask))},
		&expr.Cmp{Op: op, Register: 1, Data: value},
	}
}
