package journal

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// Latest returns each machine's last news, by name, followed by that of the
// unlisted MACs that have asked to boot. all is oldest first.
func Latest(all []Entry) []Entry {
	latest := map[string]Entry{}
	for _, entry := range all {
		key := cmp.Or(entry.MachineID(), entry.MAC)
		if last, seen := latest[key]; key != "" && entry.Kind != timeline.Output && (!seen || supersedes(entry, last)) {
			latest[key] = entry
		}
	}
	entries := slices.AppendSeq([]Entry{}, maps.Values(latest))
	slices.SortFunc(entries, func(a, b Entry) int {
		if (a.Machine == "") != (b.Machine == "") {
			return cmp.Compare(b.Machine, a.Machine)
		}
		return cmp.Or(cmp.Compare(a.Machine, b.Machine), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.MAC, b.MAC))
	})
	return entries
}

// supersedes keeps the routine requests of a booting machine from hiding how
// far it has come, or why it is stuck.
func supersedes(entry, last Entry) bool {
	routine := entry.Kind == timeline.Offered && entry.Stage != timeline.Power || entry.Kind == timeline.Reached && entry.Stage == timeline.DHCP
	early := last.Stage == timeline.Power || last.Stage == timeline.DHCP || last.Kind == timeline.Idle
	return !routine || early
}

// Of returns the entries of a machine, without the agent's heartbeats. It is given by its MAC,
// by NAMESPACE/NAME, or by a bare name, which stands for that name in every namespace.
func Of(all []Entry, machine string) ([]Entry, error) {
	mac, _ := net.ParseMAC(machine) // A name gives none.
	isNamed := func(entry Entry) bool { return strings.EqualFold(entry.Machine, machine) }
	if namespace, name, qualified := strings.Cut(strings.ToLower(machine), "/"); qualified {
		isNamed = func(entry Entry) bool { return entry.MachineID() == timeline.MachineID(namespace, name) }
	}
	var entries []Entry
	known := map[string]bool{}
	for _, entry := range all {
		if entry.Machine != "" {
			known[entry.MachineID()] = true
		}
		wanted := entry.Machine != "" && isNamed(entry) || mac != nil && entry.MAC == mac.String()
		if wanted && (entry.Kind != timeline.Progress || entry.Stage != timeline.Action) {
			entries = append(entries, entry)
		}
	}
	if len(entries) > 0 {
		return entries, nil
	}
	if near, found := finding.Nearest(machine, slices.Sorted(maps.Keys(known))); found {
		return nil, fmt.Errorf("nothing is known of a machine %q; did you mean %s?", machine, near)
	}
	return nil, fmt.Errorf("nothing is known of a machine %q; `ingot status` lists those that have been heard from", machine)
}
