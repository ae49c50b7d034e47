//go:build e2e

package bootstorm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/ingot/ingot/internal/base/sockbuf"
	"github.com/ingot/ingot/internal/lab/netnstest"
)

const (
	serverAddress = "10.0.0.1"
	relayAddress  = "10.1.0.1"

	// A machine asks again after retryAfter, and gives up after so many tries.
	retryAfter = 2 * time.Second
	tries      = 4
	blockSize  = 1468
)

var errNoAnswer = errors.New("no answer")

func macOf(machine int) net.HardwareAddr {
	return net.HardwareAddr{2, 0, 0, 0, byte(machine >> 8), byte(machine)}
}

func addressOf(machine int) netip.Addr {
	return netip.AddrFrom4([4]byte{10, 1, byte(1 + machine/250), byte(1 + machine%250)})
}

// rack is a relay with the machines behind it, cabled to a host for one server.
type rack struct {
	host, machines *netnstest.Namespace
	relay          *net.UDPConn
	// waiting maps a transaction's id to the channel for its replies.
	waiting      sync.Map
	transactions atomic.Uint32
	retries      atomic.Int64
}

func newRack(b *testing.B) *rack {
	r := &rack{host: netnstest.New(b), machines: netnstest.New(b)}
	netnstest.Connect(
		netnstest.Port{In: r.host, Name: "lan", Address: serverAddress + "/24"},
		netnstest.Port{In: r.machines, Name: "uplink", Address: "10.0.0.2/24"})
	r.host.Run("ip", "route", "add", "10.1.0.0/16", "via", "10.0.0.2")
	r.machines.Run("ip", "route", "add", "local", "10.1.0.0/16", "dev", "lo")
	r.relay = r.machines.ListenUDP(relayAddress + ":67")
	raw, err := r.relay.SyscallConn()
	if err == nil {
		err = sockbuf.Enlarge(raw)
	}
	if err != nil {
		b.Fatal(err)
	}
	go r.passRepliesOn()
	return r
}

func (r *rack) passRepliesOn() {
	buffer := make([]byte, 1500)
	for {
		n, err := r.relay.Read(buffer)
		if err != nil {
			return
		}
		reply, err := dhcpv4.FromBytes(buffer[:n])
		if err != nil {
			continue
		}
		if replies, found := r.waiting.Load(reply.TransactionID); found {
			select {
			case replies.(chan *dhcpv4.DHCPv4) <- reply:
			default:
			}
		}
	}
}

// lease takes a machine with x86-64 UEFI through DHCP, and returns its boot file.
func (r *rack) lease(machine int) (string, error) {
	request := &dhcpv4.DHCPv4{
		OpCode: dhcpv4.OpcodeBootRequest, HWType: iana.HWTypeEthernet, HopCount: 1,
		ClientHWAddr: macOf(machine), GatewayIPAddr: net.ParseIP(relayAddress),
		Options: dhcpv4.OptionsFromList(
			dhcpv4.OptMessageType(dhcpv4.MessageTypeDiscover),
			dhcpv4.OptClassIdentifier("PXEClient:Arch:00007:UNDI:003016"), dhcpv4.OptClientArch(iana.EFI_X86_64)),
	}
	binary.BigEndian.PutUint32(request.TransactionID[:], r.transactions.Add(1))
	replies := make(chan *dhcpv4.DHCPv4, tries)
	r.waiting.Store(request.TransactionID, replies)
	defer r.waiting.Delete(request.TransactionID)

	offer, err := r.ask(request, replies, dhcpv4.MessageTypeOffer)
	if err != nil {
		return "", err
	}
	request.UpdateOption(dhcpv4.OptMessageType(dhcpv4.MessageTypeRequest))
	request.UpdateOption(dhcpv4.OptServerIdentifier(offer.ServerIdentifier()))
	request.UpdateOption(dhcpv4.OptRequestedIPAddress(offer.YourIPAddr))
	ack, err := r.ask(request, replies, dhcpv4.MessageTypeAck)
	if err != nil {
		return "", err
	}
	if !ack.YourIPAddr.Equal(addressOf(machine).AsSlice()) {
		return "", fmt.Errorf("leased %s, want %s", ack.YourIPAddr, addressOf(machine))
	}
	if name := ack.BootFileNameOption(); name != "" {
		return name, nil
	}
	return ack.BootFileName, nil
}

func (r *rack) ask(request *dhcpv4.DHCPv4, replies <-chan *dhcpv4.DHCPv4, want dhcpv4.MessageType) (*dhcpv4.DHCPv4, error) {
	for range tries {
		if _, err := r.relay.WriteToUDPAddrPort(request.ToBytes(), server(dhcpv4.ServerPort)); err != nil {
			return nil, err
		}
		for timeout, waiting := time.After(retryAfter), true; waiting; {
			select {
			case reply := <-replies:
				if reply.MessageType() == want {
					return reply, nil
				}
			case <-timeout:
				waiting = false
			}
		}
		r.retries.Add(1)
	}
	return nil, errNoAnswer
}

func server(port uint16) netip.AddrPort {
	return netip.AddrPortFrom(netip.MustParseAddr(serverAddress), port)
}

// fetch downloads name by TFTP, and compares it with want.
func (r *rack) fetch(conn *net.UDPConn, name string, want []byte) error {
	const opData, opAck, opError, opOptions = 3, 4, 5, 6
	out, peer := fmt.Appendf(nil, "\x00\x01%s\x00octet\x00tsize\x000\x00blksize\x00%d\x00", name, blockSize), server(69)
	in := make([]byte, 4+blockSize)
	for block, silences, send := uint16(0), 0, true; silences < tries; {
		if send {
			if _, err := conn.WriteToUDPAddrPort(out, peer); err != nil {
				return err
			}
			if err := conn.SetReadDeadline(time.Now().Add(retryAfter)); err != nil {
				return err
			}
		}
		n, from, err := conn.ReadFromUDPAddrPort(in)
		send = true
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			r.retries.Add(1)
			silences++
			continue
		case err != nil:
			return err
		case block > 0 && from != peer:
			send = false
			continue
		case in[1] == opError:
			return fmt.Errorf("TFTP error %q", in[4:n])
		case block == 0 && in[1] == opOptions:
			peer = from
		case in[1] != opData || binary.BigEndian.Uint16(in[2:]) != block:
			send = false
			continue
		case !bytes.Equal(in[4:n], want[:min(blockSize, len(want))]):
			return fmt.Errorf("block %d of %s is wrong", block, name)
		default:
			want = want[n-4:]
		}
		out = binary.BigEndian.AppendUint16(append(out[:0], 0, opAck), block)
		if block > 0 && n < len(in) {
			_, err := conn.WriteToUDPAddrPort(out, peer)
			return err
		}
		block, silences = block+1, 0
	}
	return errNoAnswer
}
