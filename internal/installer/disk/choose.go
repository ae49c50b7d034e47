package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// appearPatience is for drives that spin up after their controller is ready.
const appearPatience = 15 * time.Second

// ErrAbsent means that no disk of the machine has the name.
var ErrAbsent = errors.New("this machine has no disk")

// ChooseOptions are what the caller knows beyond the disk's name.
type ChooseOptions struct {
	// Erased maps a kernel name to the Identity of the drive that it meant at an earlier install.
	Erased map[string]string
	// Fix says what to do with a name from an error's list, if that is not for the disk column.
	Fix string
	// keepsData leaves out the checks that are for erasing a disk.
	keepsData bool
}

// Choose finds the one disk that target names, for erasing, and waits a little for
// it to appear. Its errors list the disks found, each with a stable name.
func Choose(ctx context.Context, target Target, options ChooseOptions) (Disk, error) {
	return choose(ctx, "/", appearPatience, target, options)
}

func choose(ctx context.Context, root string, patience time.Duration, target Target, options ChooseOptions) (Disk, error) {
	deadline := time.Now().Add(patience)
	for {
		disks := list(root)
		matches := matching(disks, target)
		if len(matches) > 0 && nodeExists(matches[0]) || time.Now().After(deadline) {
			if err := judge(disks, matches, target, options); err != nil {
				return Disk{}, fmt.Errorf("%w\n%s", err, inventory(disks))
			}
			chosen := matches[0]
			chosen.Identity = uniqueName(ByID, chosen.ids, disks)
			chosen.Doubtful = inDoubt(disks, chosen, target, options)
			return chosen, nil
		}
		select {
		case <-ctx.Done():
			return Disk{}, fmt.Errorf("waiting for the disk %s: %w", target, context.Cause(ctx))
		case <-time.After(pollInterval):
		}
	}
}

// Usurper returns the disk that now has a kernel name, if it is not the drive with that Identity.
func Usurper(name, identity string) (other Disk, found bool) {
	return usurper(list("/"), name, identity)
}

func usurper(disks []Disk, name, identity string) (Disk, bool) {
	for _, d := range disks {
		if devPrefix+d.name == name && !d.Is(identity) {
			return d, true
		}
	}
	return Disk{}, false
}

// Is tells whether d is the drive with that Identity.
func (d Disk) Is(identity string) bool {
	return d.matches(Target{ByID, strings.TrimPrefix(identity, byIDPrefix)})
}

// Writable returns the machine's drives that can be written, removable ones too.
func Writable() []Disk {
	return slices.DeleteFunc(list("/"), func(d Disk) bool { return d.virtual || d.readOnly })
}

// Matching returns the disks that target may mean now.
func Matching(target Target) []Disk { return matching(list("/"), target) }

// IsNamedIn tells whether text has a name of d, or of one of its partitions.
func (d Disk) IsNamedIn(text string) bool {
	names := slices.Concat([]string{devPrefix + d.name}, d.ids, d.paths)
	if d.Serial != "" {
		names = append(names, serialPrefix+d.Serial)
	}
	if d.wwn != "" {
		names = append(names, d.wwn)
	}
	text = strings.ToLower(text)
	return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(text, strings.ToLower(name)) })
}

func nodeExists(d Disk) bool {
	_, err := os.Stat(d.Path)
	return err == nil
}

func matching(disks []Disk, target Target) []Disk {
	return slices.DeleteFunc(slices.Clone(disks), func(d Disk) bool { return !d.matches(target) })
}

func (d Disk) matches(target Target) bool {
	switch target.Kind {
	case KernelName:
		return d.name == target.Value
	case ByID:
		return slices.Contains(d.ids, target.Value)
	case ByPath:
		return slices.Contains(d.paths, target.Value)
	case BySerial:
		return d.Serial != "" && strings.EqualFold(d.Serial, target.Value)
	case ByWWN:
		return d.wwn != "" && d.wwn == bareWWN(target.Value)
	default:
		return !d.removable && !d.virtual && !d.readOnly
	}
}

// judge returns nil if the only match may be overwritten.
func judge(disks, matches []Disk, target Target, options ChooseOptions) error {
	fix := cmp.Or(options.Fix, "put one of the names below in the disk column of hardware.csv")
	switch {
	case len(matches) == 0 && target.Kind == Auto:
		return errors.New("auto needs a fixed disk that can be written, and this machine has none")
	case len(matches) == 0:
		return fmt.Errorf("%w %s: %s", ErrAbsent, target, fix)
	case len(matches) > 1:
		return fmt.Errorf("%s could mean any of %d disks: %s", target, len(matches), fix)
	}
	d := matches[0]
	switch {
	case !nodeExists(d):
		return fmt.Errorf("%s has no device node: is devtmpfs mounted on /dev?", d)
	case d.readOnly:
		return fmt.Errorf("%s is read-only: lift its write protection, or %s", d, fix)
	case options.keepsData:
		return nil
	case d.removable && !target.NamesDrive():
		return fmt.Errorf("%s is removable or on USB: if you mean it, name it by its serial number, WWN or id; or else %s", d, fix)
	case !inDoubt(disks, d, target, options):
		return nil
	}
	used, err := d.HoldsData()
	if err != nil {
		return fmt.Errorf("cannot tell whether %s holds data: %w", d, err)
	}
	if used {
		return fmt.Errorf("%s holds data, and with several disks the name %s can mean another one at each boot: %s", d, target, fix)
	}
	return nil
}

// inDoubt tells whether the user may have meant another disk than d, which target matches in this boot.
func inDoubt(disks []Disk, d Disk, target Target, options ChooseOptions) bool {
	if target.Kind != KernelName || d.Is(options.Erased[target.String()]) {
		return false
	}
	return slices.ContainsFunc(matching(disks, Target{}), func(other Disk) bool { return other.name != d.name })
}

// HoldsData looks at both ends of the disk, where tables, filesystems and
// arrays leave their marks. Any byte counts, since encrypted data has no signature.
func (d Disk) HoldsData() (bool, error) {
	device, err := os.Open(d.Path)
	if err != nil {
		return false, err
	}
	defer device.Close()
	end := make([]byte, min(d.Size, 2<<20))
	for _, offset := range []int64{0, d.Size - int64(len(end))} {
		if _, err := device.ReadAt(end, offset); err != nil {
			return false, err
		}
		if !isZero(end) {
			return true, nil
		}
	}
	return false, nil
}

func inventory(disks []Disk) string {
	var lines []string
	for _, d := range disks {
		if d.virtual {
			continue
		}
		line := "  " + d.String()
		if d.removable {
			line += ", removable"
		}
		if d.readOnly {
			line += ", read-only"
		}
		if used, err := d.HoldsData(); err != nil {
			line += ", unreadable"
		} else if used {
			line += ", holds data"
		} else {
			line += ", blank"
		}
		lines = append(lines, line+": "+cmp.Or(stableName(d, disks), noStableName))
	}
	if len(lines) == 0 {
		return "No disk was found. Check the cables, and that a RAID controller has a volume or is in HBA (AHCI) mode."
	}
	return "Disks found:\n" + strings.Join(lines, "\n")
}

// stableName returns a name that means d, and no other, at every boot, or "".
func stableName(d Disk, disks []Disk) string {
	return cmp.Or(uniqueName(ByID, d.ids, disks), uniqueName(ByPath, d.paths, disks))
}

// uniqueName returns the first of values that only one disk has, or "".
func uniqueName(kind Kind, values []string, disks []Disk) string {
	for _, value := range values {
		if name := (Target{kind, value}); len(matching(disks, name)) == 1 {
			return name.String()
		}
	}
	return ""
}

const noStableName = "it has no stable name"
