package hardware

import (
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/textfile"
)

const bmcFix = "give an IP address or a name, with :PORT if need be, " +
	"or an http://, https:// or ipmi:// URL; one for Redfish may end in /redfish/v1/Systems/NAME"

var (
	variableName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)
	// No top-level domain is a number, so such a name is a mistyped address.
	numericTail = regexp.MustCompile(`(^|\.)\d+$`)
	// redfishPath is as much of the path to a System as was given. Its group is the System's name.
	redfishPath = regexp.MustCompile(`^(?:/redfish/v1(?:/Systems(?:/([^/]+))?)?)?/?$`)
)

func (r row) bmc() *BMC {
	c := r.cells
	if c.BMCAddress == "" {
		if c.BMCUsername != "" || c.BMCPassword != "" {
			r.fail(colBMCAddress, "", "is empty, but the row has a BMC login", "give the BMC's address, or empty all three bmc_ cells")
		}
		return nil
	}
	bmc, password := parseBMCAddress(c.BMCAddress), r.password()
	if strings.Contains(c.BMCAddress, "@") {
		r.fail(colBMCAddress, "", "holds a login", "move the login to bmc_username and bmc_password")
		return nil
	}
	if bmc == nil {
		r.fail(colBMCAddress, c.BMCAddress, "is not the address of a BMC", bmcFix)
		return nil
	}
	if c.BMCUsername == "" || c.BMCPassword == "" {
		// EKS Anywhere lets an IP address pass, for BMCs behind its RPC proxy. A
		// name may be a login that has slid.
		severity := finding.Warning
		if _, err := netip.ParseAddr(bmc.Host); err != nil {
			severity = finding.Error
		}
		r.report(severity, colBMCAddress, "", "comes without both bmc_username and bmc_password", "fill them in, or empty all three bmc_ cells")
	}
	bmc.Username, bmc.Password = c.BMCUsername, NewPassword(password)
	bmc.File = r.table.path
	return bmc
}

func parseBMCAddress(text string) *BMC {
	if address, err := netip.ParseAddr(text); err == nil && address.Zone() == "" {
		return &BMC{Host: address.String()}
	}
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.RawQuery != "" || parsed.Fragment != "" ||
		!slices.Contains([]string{"", "http", "https", "ipmi"}, parsed.Scheme) {
		return nil
	}
	path := redfishPath.FindStringSubmatch(parsed.Path)
	if path == nil || parsed.Scheme == "ipmi" && path[1] != "" {
		return nil
	}
	bmc := &BMC{Scheme: parsed.Scheme, Host: strings.ToLower(parsed.Hostname()), System: path[1]}
	if address, err := netip.ParseAddr(bmc.Host); err == nil && address.Zone() == "" {
		bmc.Host = address.String()
	} else if validation.IsDNS1123Subdomain(bmc.Host) != nil || numericTail.MatchString(bmc.Host) {
		return nil
	}
	if parsed.Port() != "" {
		port, err := strconv.ParseUint(parsed.Port(), 10, 16)
		if err != nil || port == 0 {
			return nil
		}
		bmc.Port = int(port)
	}
	return bmc
}

// password follows env:NAME and file:PATH. A real password may start that way
// too, so what follows is repeated only if it is plainly a name or a path.
func (r row) password() string {
	if name, ok := strings.CutPrefix(r.cells.BMCPassword, "env:"); ok {
		password := os.Getenv(name)
		if password == "" {
			if !variableName.MatchString(name) {
				name = "that it names"
			}
			r.fail(colBMCPassword, "", "the environment variable "+name+" is unset or empty", "export it; sudo passes it on only with --preserve-env")
		}
		return password
	}
	path, ok := strings.CutPrefix(r.cells.BMCPassword, "file:")
	if !ok {
		return r.cells.BMCPassword
	}
	name := "that it names"
	if strings.Contains(path, "/") {
		name = path
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(r.table.path), path)
	}
	const fix = "put the password alone in a file, and give its path from this file's folder or from /"
	// Opening a pipe or a terminal would wait for ever.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		r.fail(colBMCPassword, "", "the file "+name+" is not a regular file", fix)
		return ""
	}
	text, faults := textfile.Read(path, maxCellBytes)
	password := strings.TrimRight(text, "\n")
	if faults != nil {
		r.fail(colBMCPassword, "", "the file "+name+" "+faults[0].Problem, fix)
	} else if password == "" {
		r.fail(colBMCPassword, "", "the file "+name+" is empty", fix)
	}
	return password
}
