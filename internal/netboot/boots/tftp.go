package boots

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"path"
	"strings"
	"syscall"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/base/connlimit"
	"github.com/ingot/ingot/internal/netboot/signed"
	"github.com/ingot/ingot/tftp"
)

const tftpPort = 69

// listenTFTP shares the port with a dnsmasq that holds it on every address to
// serve other interfaces. Ours gets the packets for address, and no others.
func listenTFTP(address netip.Addr) (*net.UDPConn, error) {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		var err error
		controlErr := raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEADDR, 1) })
		return errors.Join(controlErr, err)
	}}
	conn, err := config.ListenPacket(context.Background(), "udp4", netip.AddrPortFrom(address, tftpPort).String())
	if err != nil {
		return nil, err
	}
	return conn.(*net.UDPConn), nil
}

func (s *Services) serveTFTP(ctx context.Context) error {
	open := func(r tftp.Request) (io.ReadSeekCloser, error) {
		if strings.HasPrefix(r.Name, signed.Folder) && path.Base(r.Name) == signed.FirstScript {
			return memoryFile{bytes.NewReader(s.firstGRUBScript())}, nil
		}
		return s.files.Open(r.Name, r.Client)
	}
	server := &tftp.Server{Open: open, Observe: s.observeTFTP, Admit: connlimit.Transfers().Hold}
	return server.Serve(ctx, s.tftp)
}

func (s *Services) observeTFTP(event tftp.Event) {
	s.metrics.tftp.WithLabelValues(event.Outcome.String()).Inc()
	s.log.Debug("TFTP request", zap.Stringer("client", event.Client), zap.String("file", event.Name),
		zap.Stringer("outcome", event.Outcome), zap.Error(event.Err))
	if event.Outcome == tftp.Sent {
		s.files.Sent(event.Name, event.Client)
	}
}

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Close() error { return nil }
