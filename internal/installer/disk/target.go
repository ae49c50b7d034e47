// Package disk finds the disk that a user named, refuses those that should
// not be overwritten, and reaches the filesystems of a newly written image.
// It needs sysfs and devtmpfs, but neither udev nor any other program.
package disk

import (
	"fmt"
	"regexp"
	"strings"
)

// Kind is the way in which a Target names its disk.
type Kind int

// The zero Kind is Auto, so the zero Target is "auto".
const (
	Auto       Kind = iota // the only fixed disk
	KernelName             // /dev/sda
	ByID                   // /dev/disk/by-id/...
	ByPath                 // /dev/disk/by-path/...
	BySerial               // serial:X
	ByWWN                  // wwn:X
)

const (
	devPrefix    = "/dev/"
	byIDPrefix   = "/dev/disk/by-id/"
	byPathPrefix = "/dev/disk/by-path/"
	serialPrefix = "serial:"
	wwnPrefix    = "wwn:"

	maxTargetLength = 512

	nameFix = "use a device such as /dev/sda or /dev/nvme0n1, " +
		byIDPrefix + "NAME, " + byPathPrefix + "NAME, serial:SERIAL, wwn:WWN or auto"
)

// Target is a user's name for a whole disk.
type Target struct {
	Kind Kind
	// Value is the name without its prefix, such as "sda" for /dev/sda.
	Value string
}

// String returns the form that ParseTarget reads.
func (t Target) String() string {
	if t.Kind == Auto {
		return "auto"
	}
	return t.Kind.prefix() + t.Value
}

// NamesDrive tells whether the name belongs to one drive, wherever that is plugged in.
func (t Target) NamesDrive() bool { return t.Kind == ByID || t.Kind == BySerial || t.Kind == ByWWN }

func (k Kind) prefix() string {
	return [...]string{KernelName: devPrefix, ByID: byIDPrefix, ByPath: byPathPrefix, BySerial: serialPrefix, ByWWN: wwnPrefix}[k]
}

// PartitionError is ParseTarget's answer to the name of a partition.
type PartitionError struct {
	Partition string
	// Disk is the whole disk that holds the partition.
	Disk Target
}

func (e *PartitionError) Error() string {
	return fmt.Sprintf("%s is a partition, and an image needs a whole disk: use %s", e.Partition, e.Disk)
}

// NameError is ParseTarget's answer to any other name that it refuses.
type NameError struct {
	Name string
	// Problem is the rest of a sentence that starts with Name.
	Problem string
	Fix     string
}

func (e *NameError) Error() string {
	return fmt.Sprintf("%.*q %s: %s", maxTargetLength, e.Name, e.Problem, e.Fix)
}

var (
	kernelName = regexp.MustCompile(`^[a-z][a-z0-9_-]*(/c\d+d\d+(p\d+)?)?$`)
	// The kernel puts a "p" before the number when the disk's name ends in a digit.
	kernelPartition = regexp.MustCompile(`^(?:((?:sd|vd|xvd|hd)[a-z]+)|(.*\d)p)\d+$`)
	linkName        = regexp.MustCompile(`^[^/\s\pC]+$`)
	linkPartition   = regexp.MustCompile(`^(.+?)(?:-part\d+)+$`)
	nvmeController  = regexp.MustCompile(`^nvme\d+$`)
	serialNumber    = regexp.MustCompile(`^\PC+$`)
	wwnDigits       = regexp.MustCompile(`^[0-9a-f]{16,32}$`)
)

// ParseTarget reads the name of one disk. The name of a partition
// gives a *PartitionError, and any other fault a *NameError.
func ParseTarget(s string) (Target, error) {
	if len(s) > maxTargetLength {
		return Target{}, &NameError{s, fmt.Sprintf("is longer than %d bytes", maxTargetLength), nameFix}
	}
	s = strings.TrimSpace(s)
	if IsMirror(s) {
		return Target{}, &NameError{s, "is a mirror, and only an image can go to one", "name one disk"}
	}
	if s == "auto" {
		return Target{}, nil
	}
	for _, kind := range []Kind{ByID, ByPath} {
		if name, ok := strings.CutPrefix(s, kind.prefix()); ok && linkName.MatchString(name) {
			if m := linkPartition.FindStringSubmatch(name); m != nil {
				return Target{}, &PartitionError{Partition: s, Disk: Target{kind, m[1]}}
			}
			return Target{kind, name}, nil
		}
	}
	if serial, ok := strings.CutPrefix(s, serialPrefix); ok && serialNumber.MatchString(serial) {
		return Target{BySerial, strings.TrimSpace(serial)}, nil
	}
	if wwn, ok := strings.CutPrefix(s, wwnPrefix); ok {
		if wwn = strings.TrimSpace(wwn); !wwnDigits.MatchString(bareWWN(wwn)) {
			return Target{}, &NameError{s, "is not a WWN", "give 16 to 32 hexadecimal digits, as `lsblk -d -o NAME,WWN` prints them"}
		}
		return Target{ByWWN, wwn}, nil
	}
	if name, ok := strings.CutPrefix(s, devPrefix); ok && kernelName.MatchString(name) {
		if m := kernelPartition.FindStringSubmatch(name); m != nil {
			return Target{}, &PartitionError{Partition: s, Disk: Target{KernelName, m[1] + m[2]}}
		}
		if nvmeController.MatchString(name) {
			return Target{}, &NameError{s, "is an NVMe controller, not a disk", "use " + s + "n1"}
		}
		return Target{KernelName, name}, nil
	}
	return Target{}, &NameError{s, "does not name a disk", nameFix}
}

// bareWWN reduces the spellings of sysfs, lsblk and drive labels to one.
func bareWWN(wwn string) string {
	wwn = strings.ToLower(wwn)
	for _, prefix := range []string{"0x", "naa.", "eui.", "uuid."} {
		wwn = strings.TrimPrefix(wwn, prefix)
	}
	return strings.NewReplacer(":", "", "-", "", " ", "").Replace(wwn)
}
