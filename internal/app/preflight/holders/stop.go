package holders

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/ingot/ingot/internal/base/shell"
)

// These managers restart their dnsmasq, and stopping their unit would not end
// it. Its arguments name the network, in a path of the manager's.
var (
	libvirtNetwork = regexp.MustCompile(`/libvirt/dnsmasq/([\w.-]+)\.conf`)
	lxdNetwork     = regexp.MustCompile(`/(lxd|incus)/networks/([\w.-]+)/dnsmasq`)
	sharedDevice   = regexp.MustCompile(`/nm-dnsmasq-([\w.-]+)\.pid`)
)

// HowToStop tells the user how to end the holder, as a clause that starts with a verb.
func (h Holder) HowToStop() string {
	args := strings.Join(h.Args, " ")
	if network := libvirtNetwork.FindStringSubmatch(args); network != nil {
		return fmt.Sprintf("stop libvirt's network with `sudo virsh net-destroy %[1]s` (its guests lose their network until `sudo virsh net-start %[1]s`)", network[1])
	}
	if network := lxdNetwork.FindStringSubmatch(args); network != nil {
		client := map[string]string{"lxd": "lxc", "incus": "incus"}[network[1]]
		return fmt.Sprintf("turn off that network's DHCP with `sudo %s network set %s ipv4.dhcp=false`", client, network[2])
	}
	if device := sharedDevice.FindStringSubmatch(args); device != nil {
		return fmt.Sprintf("end NetworkManager's connection sharing with `sudo nmcli device modify %s ipv4.method manual ipv4.addresses ADDRESS/PREFIX`", device[1])
	}
	first := h.Sockets[0].Port
	switch {
	case h.Container != "" && (h.Engine == "docker" || h.Engine == "podman"):
		return fmt.Sprintf("stop it with `sudo %s stop %s`", h.Engine, h.Container)
	case h.Container != "" && h.Engine == "Kubernetes":
		return fmt.Sprintf("remove the workload of the pod that `sudo crictl ps --id %s` names", h.Container)
	case h.Program == "docker-proxy":
		return fmt.Sprintf("stop the container that `sudo docker ps --filter publish=%d/%s` names", first.Number, first.Protocol)
	case h.Unit == "systemd-networkd.service":
		return "set DHCPServer=no in that interface's .network file and run `sudo networkctl reload`"
	case h.Unit == "libvirtd.service", h.Unit == "virtnetworkd.service":
		return "stop the network that `sudo virsh net-list` shows with `sudo virsh net-destroy NAME`"
	case h.Program == "systemd":
		return fmt.Sprintf("stop the socket unit that `systemctl list-sockets | grep :%d` names with `sudo systemctl stop UNIT`", first.Number)
	case h.Unit != "" && h.UserUnit:
		return fmt.Sprintf("stop it, as user %s, with `systemctl --user stop %s`", h.User, shell.Word(h.Unit))
	case h.Unit != "" && !h.sharesUnit():
		return fmt.Sprintf("stop it with `sudo systemctl stop %s`", shell.Word(h.Unit))
	case h.isIngot():
		return fmt.Sprintf("let it finish, or stop it with Ctrl-C or `sudo kill %d`", h.PID)
	case h.PID != 0:
		return fmt.Sprintf("stop it with `sudo kill %d`", h.PID)
	}
	return fmt.Sprintf("find it with `sudo ss -lpn --%s sport = :%d` (on the host, if this is a container) and stop it", first.Protocol, first.Number)
}

// sharesUnit reports whether the holder's unit does so much else that stopping it
// would cut the user off.
func (p Process) sharesUnit() bool {
	switch strings.TrimSuffix(p.Unit, ".service") {
	case "ssh", "sshd", "cron", "NetworkManager", "docker", "containerd", "snap.lxd.daemon", "incus":
		return true
	}
	return false
}
