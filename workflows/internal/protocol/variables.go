package protocol

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/ingot/ingot/internal/installer/disk"
)

// VariableError is a variable with which an action cannot run on any machine.
type VariableError struct {
	Name string
	// Problem is the rest of a sentence that starts with Name.
	Problem, Fix string
}

func (e VariableError) Error() string { return e.Name + " " + e.Problem + ": " + e.Fix }

// FileOrder is where a writefile writes, and for whom.
type FileOrder struct {
	Path                    string
	UID, GID, Mode, DirMode uint32
	// Source is the variable that decides the contents.
	Source string
}

// variables reads an action's environment, and collects its faults.
type variables struct {
	values map[string]string
	faults []VariableError
}

// Check returns the faults in the action's variables. The agent asks before it runs one, and so can whoever has only the template.
func (a Action) Check() []VariableError {
	v := &variables{values: a.Environment}
	v.flag("PULL_IMAGE")
	v.flag("REIMAGE")
	if a.Waits() {
		v.wait()
		v.require("IMAGE")
	}
	switch a.Builtin() {
	case ActionImage, ActionOCIImage:
		v.imageDisks("DEST_DISK")
		v.flag("DEFER_PARTITION_TABLE")
		v.flag("VERIFY")
	case ActionLayer:
		v.flag(ReplaceKubernetes)
	case ActionWipe:
		v.wholeDisk("DEST_DISK")
	case ActionArchive:
		v.require("ARCHIVE_URL", "DEST_DISK", "FS_TYPE", "DEST_PATH")
		v.device("DEST_DISK")
		if !v.flag("INSECURE_NO_TARFILE_CHECKSUM_VERIFICATION") {
			v.require("TARFILE_CHECKSUM")
		}
	case ActionWriteFile:
		v.fileOrder()
	case ActionKexec:
		v.require("BLOCK_DEVICE", "FS_TYPE")
		v.device("BLOCK_DEVICE")
	case ActionExec:
		v.require("BLOCK_DEVICE", "FS_TYPE", "CMD_LINE")
		v.device("BLOCK_DEVICE")
		v.flag("UPDATE_RESOLV_CONF")
		if v.values["CHROOT"] == "" {
			v.fault("CHROOT", "is not set, and HookOS has no shell or other program of its own",
				`set CHROOT: "y" to run those of the disk, or name an image that has them in place of cexec`)
		}
	}
	return v.faults
}

// Flag reads a variable that is true or false. It is false when unset.
func (a Action) Flag(name string) bool { return (&variables{values: a.Environment}).flag(name) }

// FileOrder reads a writefile that has passed Check.
func (a Action) FileOrder() FileOrder { return (&variables{values: a.Environment}).fileOrder() }

// Wait returns how long a waitdaemon that has passed Check holds back its IMAGE.
func (a Action) Wait() time.Duration {
	if !a.Waits() {
		return 0
	}
	return (&variables{values: a.Environment}).wait()
}

func (v *variables) fault(name, problem, fix string) {
	v.faults = append(v.faults, VariableError{name, problem, fix})
}

func (v *variables) refuse(name, fix string) {
	v.fault(name, fmt.Sprintf("is %q", v.values[name]), fix)
}

func (v *variables) require(names ...string) {
	for _, name := range names {
		if v.values[name] == "" {
			v.fault(name, "is not set", "add it to the action's environment")
		}
	}
}

func (v *variables) flag(name string) bool {
	value, err := strconv.ParseBool(cmp.Or(v.values[name], "false"))
	if err != nil {
		v.refuse(name, "write true or false")
	}
	return value
}

func (v *variables) number(name string, base, bits int, example string) uint32 {
	value, err := strconv.ParseUint(cmp.Or(v.values[name], "0"), base, bits)
	if err != nil {
		v.refuse(name, "write a number such as "+example)
	}
	return uint32(value)
}

func (v *variables) wait() time.Duration {
	seconds, err := strconv.ParseUint(cmp.Or(v.values["WAIT_SECONDS"], "10"), 10, 31)
	if err != nil {
		v.refuse("WAIT_SECONDS", "write a whole number")
	}
	return time.Duration(seconds) * time.Second
}

func (v *variables) wholeDisk(name string) {
	v.require(name)
	_, err := disk.ParseTarget(v.values[name])
	v.diskFault(name, err)
}

func (v *variables) imageDisks(name string) {
	v.require(name)
	_, err := disk.ParseTargets(v.values[name])
	v.diskFault(name, err)
}

func (v *variables) device(name string) {
	_, _, err := disk.ParseDevice(v.values[name])
	v.diskFault(name, err)
}

func (v *variables) diskFault(name string, err error) {
	if err == nil || v.values[name] == "" {
		return
	}
	if partition, ok := errors.AsType[*disk.PartitionError](err); ok {
		v.fault(name, partition.Partition+" is a partition, and an image needs a whole disk", "use "+partition.Disk.String())
	} else if bad, ok := errors.AsType[*disk.NameError](err); ok {
		v.fault(name, fmt.Sprintf("%.200q %s", bad.Name, bad.Problem), bad.Fix)
	} else {
		v.fault(name, err.Error(), "correct the partition's number")
	}
}

func (v *variables) fileOrder() FileOrder {
	v.require("DEST_DISK", "FS_TYPE", "DEST_PATH", "UID", "GID", "MODE", "DIRMODE")
	v.device("DEST_DISK")
	order := FileOrder{
		Path: v.values["DEST_PATH"], UID: v.number("UID", 10, 32, "0"), GID: v.number("GID", 10, 32, "0"),
		Mode: v.number("MODE", 8, 12, "0644"), DirMode: v.number("DIRMODE", 8, 12, "0755"),
	}
	if order.Path != "" && (!path.IsAbs(order.Path) || strings.HasSuffix(order.Path, "/")) {
		v.refuse("DEST_PATH", "write the absolute path of a file")
	}
	for _, source := range []string{"CONTENTS", "BOOTCONFIG_CONTENTS", "HEGEL_URLS", "STATIC_NETPLAN", "STATIC_BOTTLEROCKET"} {
		isSet := v.values[source] != ""
		if strings.HasPrefix(source, "STATIC_") {
			isSet = v.flag(source)
		}
		if isSet && order.Source != "" {
			v.fault(order.Source, "and "+source+" are both set, and each would fill the file", "keep one")
		} else if isSet {
			order.Source = source
		}
	}
	return order
}
