package main

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ingot/ingot/internal/machine/bmc"
)

// leaveKey is Ctrl-], as in telnet. Ctrl-C goes to the machine.
const leaveKey = 0x1d

func newConsoleCommand() *cobra.Command {
	const summary = "Open a machine's serial console through its BMC"
	var source bmcFlags
	cmd := &cobra.Command{
		Use:   "console MACHINE",
		Short: summary,
		Long: summary + machineHelp + `
Ctrl-] leaves it. It needs IPMI with Serial over LAN, and ends anybody else's session.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			controller, err := source.find(cmd, args[0])
			if err != nil {
				return err
			}
			keys := &keyboard{in: cmd.InOrStdin(), done: cmd.Context().Done()}
			defer keys.restore()
			err = controller.OpenConsole(cmd.Context(), bmc.Console{In: keys, Out: cmd.OutOrStdout(), TakesOver: true, Opened: func() {
				fmt.Fprintf(cmd.ErrOrStderr(), "This is the console of %s. Ctrl-] leaves it.\n", args[0])
				keys.makeRaw()
			}})
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			return nil
		},
	}
	source.addTo(cmd)
	return cmd
}

// keyboard ends at leaveKey. The end of a pipe does not end it, so that the machine's answer is still shown.
type keyboard struct {
	in      io.Reader
	done    <-chan struct{}
	hasLeft bool
	// before is nil unless in is a terminal that has been made raw.
	before *term.State
}

func (k *keyboard) Read(keys []byte) (int, error) {
	if k.hasLeft {
		return 0, io.EOF
	}
	n, err := k.in.Read(keys)
	if i := bytes.IndexByte(keys[:n], leaveKey); i >= 0 {
		k.hasLeft = true
		return i, nil
	}
	if n == 0 && err != nil {
		<-k.done
		return 0, io.EOF
	}
	return n, nil
}

func (k *keyboard) makeRaw() {
	if file, isFile := k.in.(*os.File); isFile {
		k.before, _ = term.MakeRaw(int(file.Fd())) // It fails for what is no terminal.
	}
}

func (k *keyboard) restore() {
	if k.before != nil {
		_ = term.Restore(int(k.in.(*os.File).Fd()), k.before) // The terminal may have gone.
	}
}
