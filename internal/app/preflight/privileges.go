package preflight

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/shell"
	"github.com/ingot/ingot/internal/netboot/boots"
)

// checkPrivileges tries what the services will do. The user id and the
// capability sets would mislead: root of a user namespace has every capability,
// but only over the networks that this namespace owns.
func checkPrivileges(mode boots.Mode) (mayProbe bool, findings finding.List) {
	program, err := os.Executable()
	if err != nil {
		program = "ingot"
	}
	at := finding.Place{Field: "privileges"}
	fix := "run Ingot with sudo, or once run `sudo setcap cap_net_bind_service,cap_net_raw+ep " + shell.Word(program) + "`"
	mayProbe = mayOpenRawSockets()
	switch {
	case mode != boots.ISO && !mayBindLowPorts():
		findings.Add(at.Error("Ingot may not open ports 67 and 69, for want of CAP_NET_BIND_SERVICE", fix))
	case mayProbe:
	case mode == boots.Auto, mode.IsProxy():
		findings.Add(at.Error("Ingot may not look for other DHCP servers or work beside one, for want of CAP_NET_RAW", fix))
	default:
		findings.Add(at.Warning("Ingot may not look for other DHCP servers or taken addresses, for want of CAP_NET_RAW", fix))
	}
	return mayProbe, findings
}

func mayOpenRawSockets() bool {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.IPPROTO_RAW)
	if err == nil {
		unix.Close(fd)
	}
	return err == nil
}

// mayBindLowPorts tries TCP, which takes no packet from a DHCP server.
func mayBindLowPorts() bool {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	err = unix.Bind(fd, &unix.SockaddrInet4{Port: int(dhcpPort.Number)})
	return err == nil || errors.Is(err, unix.EADDRINUSE)
}
