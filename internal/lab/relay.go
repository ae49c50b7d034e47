package lab

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	macLength = 6
	// tagOffset is where an 802.1Q tag goes: after the two addresses.
	tagOffset = 2 * macLength
	tagLength = 4
	vlanMask  = 0x0fff
	maxFrame  = 2048
	// relayBuffer holds a TCP window of frames while the guest is busy.
	relayBuffer = 4 << 20
)

// relay is a switch port in user space. It stands in for a tap where
// /dev/net/tun is closed to the user, and tags frames on any kernel.
type relay struct {
	switches namespace
	device   string
	vlan     int
}

func (n *network) addRelay(routed bool, vlan int) (*relay, error) {
	r := &relay{switches: n.switches, device: n.nextPort(), vlan: vlan}
	return r, n.addCable(routed, n.switches, r.device)
}

// connect returns QEMU's end of the port, and the function that unplugs it.
func (r *relay) connect() (qemuEnd *os.File, unplug func(), err error) {
	var wire *os.File
	if err := r.switches.do(func() (err error) { wire, err = openPacketSocket(r.device); return err }); err != nil {
		return nil, nil, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, nil, errors.Join(err, wire.Close())
	}
	guest := os.NewFile(uintptr(pair[0]), "guest")
	go r.toGuest(wire, guest)
	go r.fromGuest(bufio.NewReader(guest), wire)
	return os.NewFile(uintptr(pair[1]), "qemu"), func() { _, _ = wire.Close(), guest.Close() }, nil
}

// toGuest and fromGuest speak QEMU's socket protocol: each frame follows its
// length, as four big-endian bytes.
func (r *relay) toGuest(wire io.Reader, guest io.Writer) {
	buffer := make([]byte, maxFrame)
	for {
		n, err := wire.Read(buffer)
		if err != nil {
			return
		}
		frame := addTag(buffer[:n], r.vlan)
		if _, err := guest.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...)); err != nil {
			return
		}
	}
}

func (r *relay) fromGuest(guest io.Reader, wire io.Writer) {
	var buffer bytes.Buffer
	for {
		var length uint32
		if binary.Read(guest, binary.BigEndian, &length) != nil {
			return
		}
		buffer.Reset()
		if _, err := io.CopyN(&buffer, guest, int64(length)); err != nil {
			return
		}
		if frame, ok := removeTag(buffer.Bytes(), r.vlan); ok {
			// Like any switch, this one drops what it cannot send.
			_, _ = wire.Write(frame)
		}
	}
}

func addTag(frame []byte, vlan int) []byte {
	if vlan == 0 || len(frame) < tagOffset {
		return frame
	}
	tag := binary.BigEndian.AppendUint32(nil, unix.ETH_P_8021Q<<16|uint32(vlan))
	return slices.Insert(frame, tagOffset, tag...)
}

// removeTag reports false for a frame that is not on vlan.
func removeTag(frame []byte, vlan int) ([]byte, bool) {
	if vlan == 0 {
		return frame, true
	}
	if len(frame) < tagOffset+tagLength {
		return nil, false
	}
	tag := binary.BigEndian.Uint32(frame[tagOffset:])
	if tag>>16 != unix.ETH_P_8021Q || int(tag&vlanMask) != vlan {
		return nil, false
	}
	return slices.Delete(frame, tagOffset, tagOffset+tagLength), true
}

func openPacketSocket(device string) (*os.File, error) {
	link, err := netlink.LinkByName(device)
	if err != nil {
		return nil, err
	}
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	everyProtocol := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
	socket := os.NewFile(uintptr(fd), device)
	err = errors.Join(
		netlink.LinkSetUp(link),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, relayBuffer),
		unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: everyProtocol, Ifindex: link.Attrs().Index}))
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return socket, nil
}
