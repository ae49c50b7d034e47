package holders

import (
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// Bounds on a configuration that we read, which may include itself.
const (
	maxConfigFiles = 200
	maxConfigBytes = 8 << 20
)

// Ignores reports whether the holder is a dnsmasq that is set up to leave an
// interface alone, and whether it lets others bind its DHCP ports. Its sockets
// cannot show that: dnsmasq binds them to a device only when it serves exactly one.
func (p Process) Ignores(device string, addresses []netip.Addr) (ignores, shares bool) {
	if p.Program != "dnsmasq" || len(p.Args) == 0 {
		return false, false
	}
	config := dnsmasqConfig{process: fmt.Sprintf("/proc/%d", p.PID), started: startOf(p.PID), options: map[string][]string{}}
	config.readArgs(p.Args[1:])
	return config.ignores(device, addresses), config.options["bind-interfaces"] != nil || config.options["bind-dynamic"] != nil
}

// startOf returns a time just after a process started, or zero if it has ended.
func startOf(pid int) time.Time {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return time.Time{}
	}
	stat, err := process.Stat()
	if err != nil {
		return time.Time{}
	}
	seconds, _ := stat.StartTime()
	// Both this and the kernel's time of boot are rounded down.
	return time.Unix(int64(seconds)+2, 0)
}

type dnsmasqConfig struct {
	// process is its folder in /proc, through which we see the files that it sees.
	process string
	started time.Time
	options map[string][]string
	files   int
	// incomplete says that a part could not be read, so that nothing is certain.
	incomplete bool
}

func (c *dnsmasqConfig) ignores(device string, addresses []netip.Addr) bool {
	names := func(option string) bool {
		return slices.ContainsFunc(c.options[option], func(pattern string) bool {
			matched, _ := path.Match(pattern, device)
			return matched
		})
	}
	listens := slices.ContainsFunc(addresses, func(a netip.Addr) bool { return slices.Contains(c.options["listen-address"], a.String()) })
	switch {
	case c.incomplete, names("bridge-interface"):
		return false
	case names("no-dhcp-interface"), names("no-dhcpv4-interface"):
		return true
	case listens:
		return false
	case names("except-interface"):
		return true
	}
	return !names("interface") && len(c.options["interface"])+len(c.options["listen-address"]) > 0
}

// readArgs follows getopt_long, which allows -zi for -z -i, and --listen for
// --listen-address.
func (c *dnsmasqConfig) readArgs(args []string) {
	const switches = "159bdefhknoqvwyzDEKLNRZ"
	short := map[string]string{
		"i": "interface", "I": "except-interface", "2": "no-dhcp-interface", "a": "listen-address",
		"C": "conf-file", "7": "conf-dir",
	}
	long := slices.AppendSeq([]string{"bind-interfaces", "bind-dynamic", "bridge-interface", "no-dhcpv4-interface", "conf-script"}, maps.Values(short))
	for i, arg := range args {
		var name, value string
		if option, found := strings.CutPrefix(arg, "--"); found && option != "" {
			name, value, _ = strings.Cut(option, "=")
			if known := slices.IndexFunc(long, func(full string) bool { return strings.HasPrefix(full, name) }); known >= 0 {
				name = long[known]
			}
		} else if letters, found := strings.CutPrefix(arg, "-"); found {
			rest := strings.TrimLeft(letters, switches)
			if strings.Contains(strings.TrimSuffix(letters, rest), "z") {
				c.set("bind-interfaces", "")
			}
			if rest != "" {
				name, value = short[rest[:1]], rest[1:]
			}
		}
		if value == "" && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
			value = args[i+1]
		}
		c.set(name, value)
	}
	if c.options["conf-file"] == nil {
		c.readFile("/etc/dnsmasq.conf", true)
	}
}

func (c *dnsmasqConfig) readText(text string) {
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		name, value, _ := strings.Cut(line, "=")
		c.set(strings.TrimSpace(name), strings.Trim(value, " \t\r\n\""))
	}
}

func (c *dnsmasqConfig) set(name, value string) {
	values := strings.Split(value, ",")
	for i := range values {
		values[i] = strings.TrimSpace(values[i])
	}
	c.options[name] = append(c.options[name], values...)
	switch name {
	case "conf-file":
		if value != "" && value != os.DevNull {
			c.readFile(value, false)
		}
	case "conf-dir":
		c.readFolder(values[0], values[1:])
	case "conf-script":
		c.incomplete = true
	}
}

// readFolder takes dnsmasq's filters: "*.conf" admits a suffix, and ".bak" bars one.
func (c *dnsmasqConfig) readFolder(folder string, filters []string) {
	entries, err := os.ReadDir(c.resolve(folder))
	c.incomplete = c.incomplete || err != nil
	for _, entry := range entries {
		name := entry.Name()
		admitted := !slices.ContainsFunc(filters, func(f string) bool { return strings.HasPrefix(f, "*") })
		barred := entry.IsDir() || name[0] == '.' || name[0] == '#' || strings.HasSuffix(name, "~")
		for _, filter := range filters {
			suffix, admits := strings.CutPrefix(filter, "*")
			if suffix != "" && strings.HasSuffix(name, suffix) {
				admitted, barred = admitted || admits, barred || !admits
			}
		}
		if admitted && !barred {
			c.readFile(filepath.Join(folder, name), false)
		}
	}
}

func (c *dnsmasqConfig) readFile(name string, optional bool) {
	info, err := os.Stat(c.resolve(name))
	if optional && os.IsNotExist(err) {
		return
	}
	if c.files++; err != nil || !info.Mode().IsRegular() || info.Size() > maxConfigBytes || c.files > maxConfigFiles {
		c.incomplete = true
		return
	}
	text, err := os.ReadFile(c.resolve(name))
	// dnsmasq reads its files only once, so a later edit is not in force.
	c.incomplete = c.incomplete || err != nil || info.ModTime().After(c.started)
	c.readText(string(text))
}

func (c *dnsmasqConfig) resolve(name string) string {
	if filepath.IsAbs(name) {
		return c.process + "/root" + name
	}
	return c.process + "/cwd/" + name
}
