package generate

import (
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"golang.org/x/crypto/ssh"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/ipv4"
	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

//go:embed cluster.yaml.tmpl
var clusterTemplate string

// ClusterOptions is what a cluster file is made from.
type ClusterOptions struct {
	Name              string
	KubernetesVersion string
	// Machines may be empty.
	Machines []hardware.Machine
	// SSHDir is searched for a public key. It may be empty.
	SSHDir string
}

// draft fills clusterTemplate, and collects what its reader must be told.
type draft struct {
	Name, KubernetesVersion string
	Endpoint, TinkerbellIP  string
	Pods, Services          string
	LabelKey, LabelValue    string
	// AnyMachine is set when there are machines, but no label to choose one by.
	AnyMachine bool
	SSHKey     string
	// BuildImage is the command that makes the node's image.
	BuildImage string

	notes []string
}

// ClusterConfig writes the file of a one-node cluster. It returns notes for the
// user: what is left to edit, and what was guessed.
func ClusterConfig(w io.Writer, options ClusterOptions) (notes []string, err error) {
	d := &draft{
		Name: options.Name, KubernetesVersion: options.KubernetesVersion,
		Pods: clusterfile.DefaultPodCIDR, Services: clusterfile.DefaultServiceCIDR,
		BuildImage: "ingot image build -o node.img.zst",
	}
	if len(options.Machines) == 0 {
		d.note("edit spec.controlPlaneConfiguration.endpoint.host: an unused address on the machine's subnet, at which you will reach the cluster")
		d.note("edit spec.hardwareSelector: a label of the machine in hardware.csv, such as {type: cp}")
		d.note("with --hardware-csv, both are filled in for you")
	} else {
		node := d.chooseMachine(options.Machines)
		d.chooseAddresses(node, options.Machines)
		d.chooseRanges(options.Machines)
		if node.Arch == hardware.ArchAArch64 {
			d.BuildImage += " --arch arm64"
		}
	}
	d.findSSHKey(options.SSHDir)
	d.note("if you have no image yet, run `%s` beside the file; for another image, change spec.osImageURL", d.BuildImage)

	text, err := template.New("cluster").Funcs(template.FuncMap{"quote": strconv.Quote}).Parse(clusterTemplate)
	if err != nil {
		return nil, err
	}
	return d.notes, text.Execute(w, d)
}

func (d *draft) note(format string, args ...any) {
	d.notes = append(d.notes, fmt.Sprintf(format, args...))
}

// chooseMachine sets the selector, and returns the machine that it would claim.
func (d *draft) chooseMachine(machines []hardware.Machine) hardware.Machine {
	type label struct{ key, value string }
	uses := map[label]int{}
	for _, m := range machines {
		for key, value := range m.Labels {
			uses[label{key, value}]++
		}
	}
	// A label that says "control plane" wins; otherwise the first labelled row's rarest.
	var best label
	bestLine := 0
	for _, m := range slices.SortedStableFunc(slices.Values(machines), x86First) {
		for _, key := range slices.Sorted(maps.Keys(m.Labels)) {
			l := label{key, m.Labels[key]}
			switch {
			case bestLine != 0 && meansControlPlane(best.value):
			case bestLine == 0, meansControlPlane(l.value), bestLine == m.Line && uses[l] < uses[best]:
				best, bestLine = l, m.Line
			}
		}
	}
	d.LabelKey, d.LabelValue, d.AnyMachine = best.key, best.value, bestLine == 0

	matching := slices.DeleteFunc(slices.Clone(machines), func(m hardware.Machine) bool {
		value, has := m.Labels[best.key]
		return !d.AnyMachine && (!has || value != best.value)
	})
	chosen := slices.MinFunc(matching, func(a, b hardware.Machine) int {
		return cmp.Or(x86First(a, b), strings.Compare(a.Hostname, b.Hostname))
	})
	d.note("the machine on line %d (%s) becomes the node, and its disk %s will be erased", chosen.Line, cmp.Or(chosen.MAC.String(), chosen.Hostname), chosen.Disk)
	if others := len(machines) - 1; others > 0 {
		d.note("the cluster has one node, so it leaves out %s", finding.Plural(others, "other machine"))
	}
	if slices.ContainsFunc(machines, func(m hardware.Machine) bool { return m.Arch != chosen.Arch }) {
		d.note("the node is %s, and not every row is: a group of the others needs a machine config with its own osImageURL", chosen.Arch)
	}
	return chosen
}

// x86First prefers the machines whose image most hosts can build.
func x86First(a, b hardware.Machine) int {
	order := []string{hardware.ArchX86_64, hardware.ArchAArch64}
	return slices.Index(order, a.Arch) - slices.Index(order, b.Arch)
}

func meansControlPlane(value string) bool {
	return slices.Contains([]string{"cp", "control-plane", "controlplane", "control_plane", "control", "master"}, strings.ToLower(value))
}

// chooseAddresses takes the next addresses after the node's own that no row uses:
// they are likelier than any to be outside a DHCP pool.
func (d *draft) chooseAddresses(node hardware.Machine, machines []hardware.Machine) {
	used := map[netip.Addr]bool{}
	for _, m := range machines {
		used[m.Address.Addr()], used[m.Gateway] = true, true
		used[m.Address.Masked().Addr()], used[ipv4.Last(m.Address)] = true, true
		for _, server := range m.Nameservers {
			used[server] = true
		}
		if m.BMC != nil {
			if address, err := netip.ParseAddr(m.BMC.Host); err == nil {
				used[address] = true
			}
		}
	}
	next := func() string {
		for _, step := range []func(netip.Addr) netip.Addr{netip.Addr.Next, netip.Addr.Prev} {
			for address := node.Address.Addr(); node.Address.Contains(address); address = step(address) {
				if !used[address] {
					used[address] = true
					return address.String()
				}
			}
		}
		return ""
	}
	if d.Endpoint, d.TinkerbellIP = next(), next(); d.Endpoint == "" {
		d.note("edit spec.controlPlaneConfiguration.endpoint.host: it needs a free address, and %s has none", node.Address.Masked())
	} else {
		d.note("the cluster's own address (endpoint.host) %s is a guess: make sure that no device has it, and that your router's DHCP does not hand it out", d.Endpoint)
	}
}

func (d *draft) chooseRanges(machines []hardware.Machine) {
	var taken []netip.Prefix
	for _, m := range machines {
		taken = append(taken, input.Networks(m)...)
	}
	choose := func(field string, cidr *string) {
		free := ipv4.FreeRange(taken, *cidr)
		if !free.IsValid() {
			d.note("edit spec.clusterNetwork.%s.cidrBlocks: %s overlaps your network, as do the usual alternatives", field, *cidr)
			return
		}
		*cidr, taken = free.String(), append(taken, free)
	}
	choose("pods", &d.Pods)
	choose("services", &d.Services)
}

func (d *draft) findSSHKey(dir string) {
	for _, name := range []string{"id_ed25519.pub", "id_ecdsa.pub", "id_rsa.pub"} {
		path := filepath.Join(dir, name)
		text, err := os.ReadFile(path)
		if dir == "" || err != nil {
			continue
		}
		if key, _, _, _, err := ssh.ParseAuthorizedKey(text); err == nil {
			d.SSHKey = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
			d.note("the key in %s can log in to the node as ec2-user", path)
			return
		}
	}
	d.note("no SSH public key was found, so `create cluster` will make a pair; to use your own, fill in spec.users")
}
