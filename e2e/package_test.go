package e2e

import (
	"encoding/json"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ingot/ingot/hookos"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

const (
	nobody = "65534"
	// networkCapabilities are the two that the manual names, as setpriv spells them.
	networkCapabilities = ",+net_bind_service,+net_raw"
)

// stranger is a user without root in a lab, who has the package's files and a home with the input files.
type stranger struct {
	site
	root, home, image string
}

func TestThePackage(t *testing.T) {
	dist, root, home := t.TempDir(), t.TempDir(), t.TempDir()
	mustRun(t, exec.Command("make", "-C", "..", "dist", "ARCHS="+arch.Host.String(), "DIST="+dist))
	mustRun(t, exec.Command("sh", "-ec", `cd "$1"; sha256sum --check SHA256SUMS; dpkg-deb -x ingot_*.deb "$2"`, "sh", dist, root))
	image := smallImage(t)
	u := stranger{newSite(t, lab.Spec{Machines: []lab.Machine{{Firmware: lab.BIOS, MemoryMiB: 512}}}, image), root, home, image}
	if err := labcluster.WriteInputs(home, u.Spec().Machines[0], image); err != nil {
		t.Fatal(err)
	}
	mustRun(t, exec.Command("chmod", "-R", "a+rX", image, filepath.Dir(image)))
	mustRun(t, exec.Command("chmod", "a+x", filepath.Dir(home)))
	if os.Geteuid() == 0 {
		mustRun(t, exec.Command("chown", "-R", nobody, home))
	}
	t.Run("is whole", u.hasAllFiles)
	t.Run("names a missing capability", u.isToldOfCapabilities)
	t.Run("installs a machine with no outside request", u.installsAMachine)
	t.Run("has a service that runs", u.runsTheService)
}

// ingot returns a command for the packaged ingot, with no other program on its PATH.
func (u stranger) ingot(capabilities string, args ...string) []string {
	// A lab made without root has no second user, but its root can give up what makes it one.
	user := []string{"--securebits=+noroot"}
	if os.Geteuid() == 0 {
		user = []string{"--reuid=" + nobody, "--regid=" + nobody, "--clear-groups"}
	}
	return slices.Concat([]string{"setpriv", "--inh-caps=-all" + capabilities, "--ambient-caps=-all" + capabilities}, user,
		[]string{"env", "-i", "-C", u.home, "HOME=" + u.home, "PATH=" + u.root + "/usr/bin", "ingot"}, args)
}

func (u stranger) start(t *testing.T, words []string) *process {
	t.Helper()
	return start(t, u.command(words[0], words[1:]...))
}

func (u stranger) hasAllFiles(t *testing.T) {
	files := mustRun(t, exec.Command("find", u.root, "-type", "f", "-size", "+0", "-perm", "-444"))
	for _, a := range arch.All() {
		if wanted, isSet := os.LookupEnv("MACHINES"); !isSet || strings.Contains(wanted, a.String()) {
			wantAll(t, files, hookos.Files(a)...)
		}
	}
	wantAll(t, files, "/usr/bin/ingot-agent\n", "/etc/default/ingot\n", "/doc/ingot/copyright\n", "/completions/ingot\n", "/_ingot\n", "/ingot.fish\n")
	if links := mustRun(t, exec.Command("find", u.root, "-type", "l")); links != "" {
		t.Errorf("a link could enable the service, or lead to the checkout:\n%s", links)
	}
	wantAll(t, mustRun(t, exec.Command("grep", "^======== ", u.root+"/usr/share/doc/ingot/licences-go.txt")), "github.com/spf13/cobra@", "/NOTICE")

	var version struct{ ClusterAPI string }
	if err := json.Unmarshal([]byte(mustRun(t, exec.Command(u.root+"/usr/bin/ingot", "version", "-o", "json"))), &version); err != nil {
		t.Fatal(err)
	}
	wantAll(t, string(orFatal(os.ReadFile("../go.mod"))(t)), "sigs.k8s.io/cluster-api "+version.ClusterAPI+"\n")
}

var createArgs = []string{"create", "cluster", "-f", labcluster.ClusterFile, "--hardware-csv", labcluster.HardwareFile}

func (u stranger) isToldOfCapabilities(t *testing.T) {
	for has, lacks := range map[string]string{",+net_raw": "CAP_NET_BIND_SERVICE", ",+net_bind_service": "CAP_NET_RAW"} {
		create := u.start(t, u.ingot(has, createArgs...))
		create.exit(1, commandLimit)
		wantAll(t, create.text(), lacks, "sudo setcap cap_net_bind_service,cap_net_raw+ep "+u.root+"/usr/bin/ingot")
	}
}

// destination matches the port and address of an IPv4 or IPv6 socket address, as strace prints them.
var destination = regexp.MustCompile(`sin6?_port=htons\((\d+)\)[^"]*"([^"]+)"`)

func (u stranger) installsAMachine(t *testing.T) {
	u.t = t
	if routes := mustRun(t, u.command("ip", "route")); strings.Count(routes, "\n") != 1 || !strings.HasPrefix(routes, lab.Subnet().String()) {
		t.Fatalf("want only the route to the lab's subnet, got:\n%s", routes)
	}
	// With no route an attempt leaves no packet to capture, but it is still a system call.
	trace := filepath.Join(t.TempDir(), "trace")
	strace := []string{"strace", "-D", "-f", "--seccomp-bpf", "-s", "0", "-e", "signal=none", "-e", "trace=connect,sendto,sendmsg", "-o", trace}
	create := u.start(t, append(strace, u.ingot(networkCapabilities, createArgs...)...))
	create.await(saysPowerOn, commandLimit)
	u.powerOn()
	create.await(saysInstalled, bootLimit)
	u.powerOff()
	wantAll(t, mustRun(t, u.command("kubectl", "--kubeconfig", filepath.Join(u.home, stateDir, "kubeconfig"), "get", "workflows")), "SUCCESS")
	create.interrupt()
	wantAll(t, u.readInstalled(0, "/etc/os-release"), "ID=ubuntu")
	if built, _ := filepath.Glob(u.home + "/.cache/ingot/hookos*"); len(built) > 0 {
		t.Errorf("the package has HookOS, yet there is %s", built)
	}

	reached := map[netip.Addr]bool{}
	for _, match := range destination.FindAllStringSubmatch(string(orFatal(os.ReadFile(trace))(t)), -1) {
		port, address := match[1], netip.MustParseAddr(match[2]).Unmap()
		reached[address] = true
		if isLocal := address.IsLoopback() || lab.Subnet().Contains(address) || match[2] == "255.255.255.255"; !isLocal || port == "53" {
			t.Errorf("Ingot tried to reach port %s of %s", port, address)
		}
	}
	if !reached[netip.MustParseAddr("127.0.0.1")] {
		t.Errorf("the trace lacks the calls to the store, so it may lack more: %v", reached)
	}
}

// runsTheService plays systemd's part: the unit's command, with the unit's capabilities.
func (u stranger) runsTheService(t *testing.T) {
	unit := strings.NewReplacer("/usr/bin/", u.root+"/usr/bin/", "/var/lib/", u.home+"/").
		Replace(string(orFatal(os.ReadFile(u.root + "/usr/lib/systemd/system/ingot.service"))(t)))
	moved := filepath.Join(t.TempDir(), "ingot.service")
	writeFile(t, moved, unit)
	if faults := mustRun(t, exec.Command("systemd-analyze", "verify", "--man=no", moved)); strings.Contains(faults, "ingot") {
		t.Errorf("systemd says:\n%s", faults)
	}
	setting := func(name string) string {
		_, rest, _ := strings.Cut(unit, "\n"+name+"=")
		value, _, _ := strings.Cut(rest, "\n")
		return value
	}
	capabilities := strings.NewReplacer("cap_", ",+", " ", "").Replace(strings.ToLower(setting("AmbientCapabilities")))
	args := strings.Fields(strings.Replace(setting("ExecStart"), "$INGOT_ARGS", "--hardware-csv "+labcluster.HardwareFile, 1))
	u.start(t, u.ingot(capabilities, args[1:]...)).await("ready, with 1 machine", commandLimit)
	// The manual has root work through the service.
	create := slices.Concat([]string{u.root + "/usr/bin/ingot"}, createArgs, []string{"--state-dir", u.home + "/ingot"})
	if os.Geteuid() == 0 {
		mustRun(t, exec.Command("chmod", "750", filepath.Dir(u.image)))
		refused := u.start(t, create)
		refused.exit(1, commandLimit)
		wantAll(t, refused.text(), "osImageURL", u.image+": permission denied", "as user "+nobody, "name the copy here")
		mustRun(t, exec.Command("chmod", "755", filepath.Dir(u.image)))
	}
	u.start(t, create).await(saysPowerOn, commandLimit)
	status := u.ingot("", "status", "--state-dir", u.home+"/ingot")
	eventually(t, commandLimit, saysPowerOn, func() *exec.Cmd { return u.command(status[0], status[1:]...) })
}
