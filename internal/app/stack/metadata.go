package stack

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/ingot/ingot/internal/app/preflight/holders"
	"github.com/ingot/ingot/internal/netboot/metadata"
)

// serveMetadata serves on each of ports that is free. Only some templates need
// one, so a port that is taken is no reason to stop.
func (s *Stack) serveMetadata(ctx context.Context, cache metadata.Cache, ports []uint16) error {
	server, err := metadata.New(ctx, metadata.Options{Cache: cache, Store: s.Client, Events: s.Tracker, Log: s.Log.Named("metadata")})
	if err != nil {
		return fmt.Errorf("starting the metadata service: %w", err)
	}
	for _, port := range ports {
		address := netip.AddrPortFrom(s.options.Network.Address, port)
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
		if err != nil {
			s.options.Progress.Say("warning: no metadata service on TCP %d: %s. Only a template that names this port needs it; free the port and start Ingot again",
				port, whyClosed(address, err))
			continue
		}
		s.Go(ctx, func() error { return server.Serve(ctx, listener) })
	}
	return nil
}

func whyClosed(address netip.AddrPort, err error) string {
	found, _ := holders.Find([]holders.Port{{Protocol: "tcp", Number: address.Port()}}) // Without them, err tells enough.
	for _, holder := range found {
		if slices.ContainsFunc(holder.Sockets, func(s holders.Socket) bool { return s.Address.IsUnspecified() || s.Address == address.Addr() }) {
			return holder.String() + " holds it"
		}
	}
	return err.Error()
}
