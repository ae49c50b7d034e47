package disk

import (
	"strings"
)

const (
	mirrorPrefix    = "mirror:"
	mirrorSeparator = "|"
	mirrorFix       = "name two different disks, as in mirror:serial:A1|serial:B2"
)

// Targets is where an image goes: one disk, or the two of a mirror.
type Targets []Target

// ParseTargets reads the disk column of hardware.csv. Its errors are those of ParseTarget.
func ParseTargets(s string) (Targets, error) {
	names := Names(s)
	if IsMirror(s) && len(names) != 2 {
		return nil, &NameError{s, "is not a mirror of two disks", mirrorFix}
	}
	var targets Targets
	for _, name := range names {
		target, err := ParseTarget(name)
		if err != nil {
			return nil, err
		}
		if IsMirror(s) && target.Kind == Auto {
			return nil, &NameError{s, "has auto, which is for a machine with one disk", mirrorFix}
		}
		targets = append(targets, target)
	}
	if IsMirror(s) && targets[0].Same(targets[1]) {
		return nil, &NameError{s, "is a mirror of one disk twice", mirrorFix}
	}
	return targets, nil
}

// String returns the form that ParseTargets reads.
func (t Targets) String() string {
	var names []string
	for _, target := range t {
		names = append(names, target.String())
	}
	return JoinNames(names)
}

// IsMirror tells whether a name is meant for a mirror.
func IsMirror(name string) bool { return strings.HasPrefix(strings.TrimSpace(name), mirrorPrefix) }

// Names returns those of a mirror's disks, or else the name itself.
func Names(name string) []string {
	members, isMirror := strings.CutPrefix(strings.TrimSpace(name), mirrorPrefix)
	if !isMirror {
		return []string{members}
	}
	names := strings.Split(members, mirrorSeparator)
	for i := range names {
		names[i] = strings.TrimSpace(names[i])
	}
	return names
}

// JoinNames undoes Names.
func JoinNames(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return mirrorPrefix + strings.Join(names, mirrorSeparator)
}

// Same tells whether two names are sure to mean one disk. Of others, only the machine can tell.
func (t Target) Same(other Target) bool { return t.plain() == other.plain() }

// plain reduces the spellings of one name to one.
func (t Target) plain() Target {
	switch wwn, isWWN := strings.CutPrefix(t.Value, "wwn-"); {
	case t.Kind == ByWWN, t.Kind == ByID && isWWN:
		return Target{ByWWN, bareWWN(wwn)}
	case t.Kind == BySerial:
		return Target{BySerial, strings.ToLower(t.Value)}
	}
	return t
}

// ParseLastingTarget is ParseTarget for a disk that a node looks for at every boot.
func ParseLastingTarget(s string) (Target, error) {
	target, err := ParseTarget(s)
	if err == nil && (target.Kind == Auto || target.Kind == KernelName) {
		return Target{}, &NameError{s, "may mean another disk at each boot", "use serial:SERIAL, wwn:WWN, " + byIDPrefix + "NAME or " + byPathPrefix + "NAME"}
	}
	return target, err
}
