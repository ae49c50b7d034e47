package ipv4

import (
	"errors"
	"iter"
	"net/netip"
	"strings"
)

// Range is the addresses from First to Last.
type Range struct{ First, Last netip.Addr }

// ParseRange reads FIRST-LAST, a prefix such as 192.0.2.200/29, or one address.
func ParseRange(text string) (Range, error) {
	if prefix, err := netip.ParsePrefix(text); err == nil && prefix.Addr().Is4() {
		if prefix != prefix.Masked() {
			return Range{}, errors.New("does not start at its prefix's first address, " + prefix.Masked().Addr().String())
		}
		text = prefix.Addr().String() + "-" + Last(prefix).String()
	}
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, err := ParseHost(strings.TrimSpace(from))
	if err != nil {
		return Range{}, err
	}
	last, err := ParseHost(strings.TrimSpace(to))
	if err != nil {
		return Range{}, errors.New("has an end that " + err.Error())
	}
	if last.Less(first) {
		return Range{}, errors.New("ends before it starts")
	}
	return Range{first, last}, nil
}

func (r Range) String() string { return r.First.String() + "-" + r.Last.String() }

// Contains is false for the zero Addr.
func (r Range) Contains(address netip.Addr) bool {
	return !address.Less(r.First) && !r.Last.Less(address)
}

// All yields its addresses in order.
func (r Range) All() iter.Seq[netip.Addr] {
	return func(yield func(netip.Addr) bool) {
		for address := r.First; r.Contains(address) && yield(address); address = address.Next() {
		}
	}
}
