package bmc

import (
	"errors"
	"net"
)

// ipmiDialer gives the IPMI library a socket that it keeps after closing it. The library forgets one that has
// closed without an error, and a keep-alive that is under way just then, which nothing can cancel, ends the program.
type ipmiDialer struct{}

func (ipmiDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address)
	if err != nil {
		return nil, err
	}
	return keptSocket{conn}, nil
}

type keptSocket struct{ net.Conn }

func (s keptSocket) Close() error { return errors.Join(s.Conn.Close(), net.ErrClosed) }
