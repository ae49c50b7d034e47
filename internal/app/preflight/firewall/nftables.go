package firewall

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

// nftObject is one item of the listing that libnftables-json(5) describes.
type nftObject struct {
	Family, Table, Name, Chain string
	Hook, Policy               string
	Flags                      nftExpression
	Elem                       []nftExpression
	Expr                       []map[string]json.RawMessage
}

// nftExpression is the part of the schema's expressions that the model knows.
type nftExpression struct {
	// word is a string or a number, and list an array.
	word string
	list []nftExpression

	Set, Range []nftExpression
	And        []nftExpression `json:"&"`
	Elem       *struct{ Val nftExpression }
	Prefix     *struct {
		Addr string
		Len  int
	}
	Payload  struct{ Protocol, Field string }
	Meta, Ct struct{ Key string }
	Fib      struct {
		Result string
		Flags  []string
	}
	// A verdict is an object whose one key has the value null, or a target.
	Accept, Drop, Return json.RawMessage
	Jump, Goto           *struct{ Target string }
}

func (e *nftExpression) UnmarshalJSON(text []byte) error {
	switch text[0] {
	case '"':
		return json.Unmarshal(text, &e.word)
	case '[':
		return json.Unmarshal(text, &e.list)
	case '{':
		type fields nftExpression
		// What does not fit is left empty, and so unknown: it must not cost us the table.
		_ = json.Unmarshal(text, (*fields)(e))
	default:
		e.word = string(text)
	}
	return nil
}

// nftSets holds a table's named sets and maps, by "@name".
type nftSets map[string][]nftExpression

// parseNftables reads what nft --json list ruleset prints.
func parseNftables(listing []byte) []*table {
	var ruleset struct {
		Nftables []struct{ Table, Set, Map, Chain, Rule *nftObject }
	}
	if json.Unmarshal(listing, &ruleset) != nil {
		return nil
	}
	var tables []*table
	sets, dormant := map[*table]nftSets{}, map[*table]bool{}
	tableOf := func(o *nftObject) *table {
		i := slices.IndexFunc(tables, func(t *table) bool { return t.family == o.Family && t.name == o.Table })
		if i < 0 {
			i = len(tables)
			tables = append(tables, &table{family: o.Family, name: o.Table, chains: map[string][]rule{}})
			sets[tables[i]] = nftSets{}
		}
		return tables[i]
	}
	for _, item := range ruleset.Nftables {
		if t := item.Table; t != nil {
			t.Table = t.Name
			dormant[tableOf(t)] = t.dormant()
		}
		for _, set := range []*nftObject{item.Set, item.Map} {
			if set != nil {
				sets[tableOf(set)]["@"+set.Name] = set.Elem
			}
		}
		if c := item.Chain; c != nil && (c.Hook == "input" || c.Hook == "prerouting") && (c.Family == "ip" || c.Family == "inet") {
			if t := tableOf(c); !dormant[t] {
				t.entries = append(t.entries, entry{chain: c.Name, dropsByDefault: c.Policy == "drop"})
			}
		}
		if r := item.Rule; r != nil {
			t := tableOf(r)
			t.chains[r.Chain] = append(t.chains[r.Chain], sets[t].rules(r.Expr)...)
			t.usesSets = t.usesSets || slices.ContainsFunc(r.Expr, usesSet)
		}
	}
	return tables
}

var setMark = regexp.MustCompile(`"set":|"@`)

func usesSet(statement map[string]json.RawMessage) bool {
	return statement["vmap"] != nil || setMark.Match(statement["match"])
}

// dormant reports whether a table is switched off. Some versions of nft print
// garbage for a lone flag, so a flag that is not known counts too.
func (o *nftObject) dormant() bool {
	return slices.ContainsFunc(append(o.Flags.list, o.Flags), func(flag nftExpression) bool {
		return !slices.Contains([]string{"", "owner", "persist"}, flag.word)
	})
}

// rules translates one rule, into several if it ends in a verdict map.
func (sets nftSets) rules(statements []map[string]json.RawMessage) []rule {
	var conditions []condition
	for _, statement := range statements {
		for kind, body := range statement {
			var parts struct {
				Op, Target             string
				Left, Right, Key, Data nftExpression
				Inv                    bool
			}
			if json.Unmarshal(body, &parts) != nil {
				continue // A named counter or limit.
			}
			switch kind {
			case "match":
				conditions = append(conditions, sets.condition(parts.Op, parts.Left, parts.Right))
			case "limit", "quota", "ct count", "meter", "xt":
				// A netboot stays under any limit, and "over" asks for the opposite.
				if kind != "limit" || parts.Inv {
					conditions = append(conditions, condition{property: unknown})
				}
			case "vmap":
				return sets.verdictMap(conditions, parts.Key, parts.Data)
			case "accept", "drop", "reject", "return", "jump", "goto":
				verdicts := map[string]verdict{"accept": accept, "drop": drop, "reject": drop, "return": leave, "jump": jump, "goto": goTo}
				return []rule{{conditions: conditions, verdict: verdicts[kind], target: parts.Target}}
			}
		}
	}
	return nil
}

func (sets nftSets) verdictMap(before []condition, key, data nftExpression) []rule {
	var rules []rule
	for _, pair := range sets.members(data) {
		if len(pair.list) != 2 {
			continue
		}
		r := rule{conditions: append(slices.Clone(before), sets.condition("==", key, pair.list[0]))}
		switch v := pair.list[1]; {
		case v.Accept != nil:
			r.verdict = accept
		case v.Drop != nil:
			r.verdict = drop
		case v.Return != nil:
			r.verdict = leave
		case v.Jump != nil:
			r.verdict, r.target = jump, v.Jump.Target
		case v.Goto != nil:
			r.verdict, r.target = goTo, v.Goto.Target
		}
		rules = append(rules, r)
	}
	return rules
}

func (sets nftSets) condition(operator string, left, right nftExpression) condition {
	c := condition{property: left.property(), negated: operator == "!=" || operator == "!"}
	for _, member := range sets.members(right) {
		c.spans = append(c.spans, member.span())
	}
	if c.property == tcpFlags && operator != "in" && operator != "!" && len(right.list) > 1 {
		c.spans = nil // Several flags at once, which an opening packet never has.
	}
	bound, _ := strconv.Atoi(right.word)
	switch operator {
	case "<", ">=":
		c.spans, c.negated = []span{{"0", strconv.Itoa(bound - 1)}}, operator == ">="
	case "<=", ">":
		c.spans, c.negated = []span{{"0", strconv.Itoa(bound)}}, operator == ">"
	}
	return c
}

func (sets nftSets) members(e nftExpression) []nftExpression {
	if named, found := sets[e.word]; found {
		return named
	}
	if many := slices.Concat(e.Set, e.list); many != nil {
		return many
	}
	return []nftExpression{e}
}

func (e nftExpression) span() span {
	switch {
	case e.Elem != nil:
		return e.Elem.Val.span()
	case e.Prefix != nil:
		return span{low: fmt.Sprintf("%s/%d", e.Prefix.Addr, e.Prefix.Len)}
	case len(e.Range) == 2:
		return span{e.Range[0].word, e.Range[1].word}
	}
	return span{low: e.word}
}

func (e nftExpression) property() property {
	switch e.Payload.Protocol + " " + e.Payload.Field {
	case "tcp dport":
		return tcpPort
	case "udp dport":
		return udpPort
	case "th dport":
		return anyPort
	case "tcp flags":
		return tcpFlags
	case "ip saddr":
		return source
	case "ip daddr":
		return destination
	case "ip protocol":
		return protocol
	}
	if slices.Contains([]string{"ip6", "icmp", "icmpv6", "igmp", "esp", "ah", "sctp", "dccp"}, e.Payload.Protocol) {
		return absent
	}
	switch e.Meta.Key {
	case "iif", "iifname":
		return inInterface
	case "nfproto", "protocol":
		return family
	case "l4proto":
		return protocol
	case "pkttype":
		return packetType
	}
	switch {
	case e.Ct.Key == "state":
		return connectionState
	case e.Ct.Key == "status":
		return connectionStatus
	case e.Fib.Result == "type" && slices.Equal(e.Fib.Flags, []string{"daddr"}):
		return destinationType
	case len(e.And) > 0 && e.And[0].property() == tcpFlags:
		return tcpFlags
	}
	return unknown
}
