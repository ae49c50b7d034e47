package bmc

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
)

// startSerialSim returns the port of a simulator whose machine answers each line in capitals, and says banner five times a second.
func startSerialSim(t *testing.T, banner string) int {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	serve := func(serial net.Conn) {
		defer serial.Close()
		go func() {
			for _, err := io.WriteString(serial, banner); err == nil; _, err = io.WriteString(serial, banner) {
				time.Sleep(200 * time.Millisecond)
			}
		}()
		for lines := bufio.NewScanner(serial); lines.Scan(); {
			fmt.Fprintf(serial, "%s\r\n", strings.ToUpper(lines.Text()))
		}
	}
	go func() {
		for serial, err := listener.Accept(); err == nil; serial, err = listener.Accept() {
			go serve(serial)
		}
	}()
	port, _ := startIPMISim(t, fmt.Sprintf(`sol "tcp:%s" 115200`, listener.Addr()))
	return port
}

// converse opens a console, and returns once the machine has answered in it. The function that it returns leaves it.
func converse(t *testing.T, b BMC, takesOver bool) (leave func() error) {
	t.Helper()
	in, keys := io.Pipe()
	screen, out := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- b.OpenConsole(t.Context(), Console{In: in, Out: out, TakesOver: takesOver})
		in.Close()
		out.Close()
	}()
	fmt.Fprintln(keys, "help")
	lines := bufio.NewScanner(screen)
	for lines.Text() != "HELP" {
		if !lines.Scan() {
			t.Fatalf("the console has ended without an answer: %v", <-ended)
		}
	}
	go func() { _, _ = io.Copy(io.Discard, screen) }()
	return func() error {
		keys.Close()
		return <-ended
	}
}

func TestAConsoleGoesBothWaysAndHasOneUser(t *testing.T) {
	b := bmcAt(t, "ipmi", startSerialSim(t, ""), password)
	b.patience.connect = 30 * time.Second
	must(t, converse(t, b, false)())

	leaveFirst := converse(t, b, false)
	wantFailure(t, b.OpenConsole(t.Context(), Console{In: strings.NewReader(""), Out: io.Discard}), Busy, "somebody else has its console")
	b.patience.connect = usualPatience.connect
	must(t, converse(t, b, true)())
	_ = leaveFirst() // It may or may not have noticed.
}

func TestTheConsoleOfAMachineThatIsBeingInstalledGoesIntoItsLog(t *testing.T) {
	s := newSite(t)
	listed := row(t, "a", "ipmi", startSerialSim(t, "\x1b[2J\x1b[01;01Herror: no such device: root.\r\n"), password)
	s.add(listed)
	s.run()
	object := listed.Hardware()
	must(t, s.Get(t.Context(), client.ObjectKeyFromObject(object), object))
	object.Status.Phase = tinkv1.PhaseInstalling
	must(t, s.Status().Update(t.Context(), object))
	apiservertest.Eventually(t, func() error {
		if _, isLogged := s.events.Load("a output: error: no such device: root."); !isLogged {
			return errors.New("the console's line is not on the timeline")
		}
		return nil
	})
}

func TestAConsolesSecretsStayOutOfTheLog(t *testing.T) {
	var got []string
	lines := &consoleLines{record: func(line string) { got = append(got, line) }}
	for _, part := range []string{
		"kubeadm join --token abcdef.01234567", "89abcdef\r\n-----BEGIN RSA PRIVATE KEY-----\r\nMIIEow\r\n",
		"-----END RSA PRIVATE KEY-----\r\n\r\ngrub> ",
	} {
		_, _ = io.WriteString(lines, part)
	}
	lines.flush()
	if want := []string{"kubeadm join --token (hidden)", "grub>"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
