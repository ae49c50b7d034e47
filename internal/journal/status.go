package journal

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ingot/ingot/internal/timeline"
)

// Latest returns each machine's last news, by name, followed by that of the
// unlisted MACs that have asked to boot.
func Latest(stateDir string) ([]Entry, error) {
	latest := map[string]Entry{}
	err := Read(stateDir, func(entry Entry) {
		key := cmp.Or(entry.Machine, entry.MAC)
		if last, seen := latest[key]; key != "" && entry.Kind != timeline.Output && (!seen || supersedes(entry, last)) {
			latest[key] = entry
		}
	})
	entries := slices.AppendSeq([]Entry{}, maps.Values(latest))
	slices.SortFunc(entries, func(a, b Entry) int {
		if (a.Machine == "") != (b.Machine == "") {
			return cmp.Compare(b.Machine, a.Machine)
		}
		return cmp.Or(cmp.Compare(a.Machine, b.Machine), cmp.Compare(a.MAC, b.MAC))
	})
	return entries, err
}

// supersedes keeps the routine requests of a booting machine from hiding how
// far it has come, or why it is stuck.
func supersedes(entry, last Entry) bool {
	routine := entry.Kind == timeline.Offered && entry.Stage != timeline.Power || entry.Kind == timeline.Reached && entry.Stage == timeline.DHCP
	early := last.Stage == timeline.Power || last.Stage == timeline.DHCP
	return !routine || early
}
