package disk

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// sysfsSector is the unit of sizes in sysfs, whatever the disk's own sectors.
const sysfsSector = 512

// folder is a folder of sysfs. Which attributes exist depends on the driver
// and the device, so one that cannot be read is empty.
type folder string

func (f folder) raw(name string) []byte {
	data, _ := os.ReadFile(filepath.Join(string(f), name))
	return data
}

func (f folder) text(name string) string { return clean(f.raw(name)) }

func (f folder) number(name string) int64 {
	n, _ := strconv.ParseInt(f.text(name), 10, 64)
	return n
}

func (f folder) name() string { return filepath.Base(string(f)) }

// deviceName is the path under /dev, whose slashes sysfs writes as "!".
func (f folder) deviceName() string { return strings.ReplaceAll(f.name(), "!", "/") }

func (f folder) parent() folder { return folder(filepath.Dir(string(f))) }

// follow returns the folder that a link leads to, or "".
func (f folder) follow(link string) folder {
	target, _ := filepath.EvalSymlinks(filepath.Join(string(f), link))
	return folder(target)
}

func (f folder) glob(pattern string) []folder {
	names, _ := filepath.Glob(filepath.Join(string(f), pattern))
	var found []folder
	for _, name := range names {
		found = append(found, folder(name))
	}
	return found
}

// lineage returns the devices that f hangs from, outermost first, and then f.
func (f folder) lineage() []folder {
	if f.name() == "devices" || f.parent() == f {
		return nil
	}
	return append(f.parent().lineage(), f)
}

func (f folder) subsystem() string { return f.follow("subsystem").name() }

// clean turns a padded field from a device into text that is safe to print.
func clean(field []byte) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return ' '
		}
		return r
	}, string(field)))
}
