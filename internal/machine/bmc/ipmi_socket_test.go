package bmc

import (
	"errors"
	"net"
	"strings"
	"testing"

	ipmi "github.com/bougou/go-ipmi/pkg/client"
)

func TestARequestThatComesAfterTheEndOfItsSessionOnlyFails(t *testing.T) {
	silent, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	socket := ipmi.NewUDPClient("127.0.0.1", silent.LocalAddr().(*net.UDPAddr).Port).SetProxy(ipmiDialer{}).SetTimeout(1)
	_, _ = socket.Exchange(t.Context(), strings.NewReader("this opens the socket"))
	socket.Close()
	if _, err := socket.Exchange(t.Context(), strings.NewReader("late")); !errors.Is(err, net.ErrClosed) {
		t.Errorf("got %v, want the library to have kept its closed socket", err)
	}
}
