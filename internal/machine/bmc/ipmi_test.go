package bmc

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	reference "github.com/bougou/go-ipmi/pkg/bmc"
	hal "github.com/bougou/go-ipmi/pkg/hal/mock"
	"github.com/bougou/go-ipmi/pkg/handlers"
	"github.com/bougou/go-ipmi/pkg/server"
	"github.com/bougou/go-ipmi/pkg/transport/udp"
	"github.com/bougou/go-ipmi/pkg/types"
)

// These are the bytes of Set System Boot Options, by table 28-14 of the IPMI 2.0 specification.
const (
	timerOff      = "03 08"
	pxeOnceInUEFI = "05 a0 04 00 00 00"
)

// startIPMIServer shows what OpenIPMI's simulator hides: it has judge answer each boot option, given as its bytes.
func startIPMIServer(t *testing.T, judge func(option string) types.CompletionCode) (port int) {
	controller := reference.New(reference.DeviceInfo{}, [16]byte{}, hal.New())
	admin, err := controller.Users.Add(2, "admin")
	must(t, err)
	admin.SetPassword([]byte(password))
	admin.Enabled = true
	admin.ChannelAccess[1] = reference.UserChannelAccess{MaxPrivilege: reference.PrivilegeLevelAdministrator, Enabled: true}
	registry := handlers.NewRegistry()
	registry.Use(func(next handlers.Handler) handlers.Handler {
		return handlers.HandlerFunc(func(ctx context.Context, c *handlers.HandlerContext, data []byte) ([]byte, types.CompletionCode, error) {
			if c.Command == types.CommandSetSystemBootOptions {
				if code := judge(fmt.Sprintf("% x", data)); code != types.CodeOK {
					return nil, code, nil
				}
			}
			return next.Handle(ctx, c, data)
		})
	})
	handlers.RegisterAllHandlers(registry)
	socket, err := udp.Listen("127.0.0.1:0")
	must(t, err)
	s := server.NewServer(controller, socket, server.WithHandlerRegistry(registry))
	go func() { _ = s.Serve(t.Context()) }()
	t.Cleanup(func() { _ = s.Close() })
	return socket.LocalAddr().(*net.UDPAddr).Port
}

func TestAnIPMIOverrideKeepsItsModeAndDoesNotLapse(t *testing.T) {
	for name, c := range map[string]struct {
		// answers are to the first options. The rest are taken.
		answers []types.CompletionCode
		want    []string
		reason  Reason
	}{
		"takes all":         {nil, []string{timerOff, pxeOnceInUEFI}, ""},
		"has no such timer": {[]types.CompletionCode{types.CodeParameterNotSupported}, []string{timerOff, pxeOnceInUEFI}, ""},
		"is busy at first":  {[]types.CompletionCode{types.CodeNodeBusy}, []string{timerOff, timerOff, pxeOnceInUEFI}, ""},
		"refuses the flags": {[]types.CompletionCode{types.CodeOK, types.CodeParameterNotSupported}, []string{timerOff, pxeOnceInUEFI}, RequestRefused},
	} {
		t.Run(name, func(t *testing.T) {
			var (
				mu  sync.Mutex
				got []string
			)
			b := bmcAt(t, "ipmi", startIPMIServer(t, func(option string) types.CompletionCode {
				mu.Lock()
				defer mu.Unlock()
				if got = append(got, option); len(got) <= len(c.answers) {
					return c.answers[len(got)-1]
				}
				return types.CodeOK
			}), password)
			// No packet is to be sent twice because the host is busy.
			b.patience.connect, b.patience.busy = time.Minute, time.Minute
			err := doAll(t.Context(), b, netboot)
			mu.Lock()
			defer mu.Unlock()
			if reasonOf(err) != c.reason || !slices.Equal(got, c.want) {
				t.Errorf("got %q and %v, want %q and the reason %q", got, err, c.want, c.reason)
			}
		})
	}
}
