package agent

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/ingot/ingot/internal/installer/container"
)

const resolvConf = "/etc/resolv.conf"

func (s *step) execInChroot(ctx context.Context) error {
	lend := s.action.Flag("UPDATE_RESOLV_CONF")
	// The command gets /dev, and so any disk.
	if err := s.mayChangeAnyDisk(ctx); err != nil {
		return err
	}
	s.loadExtraModules(ctx)
	// A wrong partition fails the action while the disk still cannot boot, and before any success is reported.
	if err := s.changeFilesystem(ctx, "BLOCK_DEVICE", true, func(string) error { return s.written.offerTable() }); err != nil {
		return err
	}
	if s.action.MayReboot() {
		s.postponeReboot(ctx, func(ctx context.Context) error { return s.runCommands(ctx, lend) })
		return nil
	}
	return s.runCommands(ctx, lend)
}

func (s *step) runCommands(ctx context.Context, lend bool) error {
	return s.changeFilesystem(ctx, "BLOCK_DEVICE", true, func(root string) (err error) {
		if lend {
			var restore func() error
			if restore, err = lendResolvConf(root); err != nil {
				return err
			}
			defer func() { err = errors.Join(err, restore()) }()
		}
		for _, args := range commandsOf(s.env["DEFAULT_INTERPRETER"], s.env["CMD_LINE"]) {
			spec := container.Spec{Root: root, Args: args, Env: s.variables(), HostPID: s.action.Pid == hostPID}
			if err := container.Run(ctx, spec, s.logLine); err != nil {
				return err
			}
		}
		return nil
	})
}

// commandsOf cuts a line that has no interpreter at semicolons and blanks, and knows no quotes.
func commandsOf(interpreter, line string) (commands [][]string) {
	if words := strings.Fields(interpreter); len(words) > 0 {
		return [][]string{append(words, line)}
	}
	for command := range strings.SplitSeq(line, ";") {
		if words := strings.Fields(command); len(words) > 0 {
			commands = append(commands, words)
		}
	}
	return commands
}

// lendResolvConf puts HookOS's name servers into root. The file there is often
// a link into /run, which is empty until that OS boots.
func lendResolvConf(root string) (restore func() error, err error) {
	servers, readErr := os.ReadFile(resolvConf)
	etc, joinErr := securejoin.SecureJoin(root, filepath.Dir(resolvConf))
	if err := errors.Join(readErr, joinErr); err != nil {
		return nil, err
	}
	place := filepath.Join(etc, filepath.Base(resolvConf))
	aside := place + ".before-ingot"
	restore = func() error { return os.Rename(aside, place) }
	if err := os.Rename(place, aside); errors.Is(err, fs.ErrNotExist) {
		restore = func() error { return os.RemoveAll(place) }
	} else if err != nil {
		return nil, err
	}
	return restore, errors.Join(os.MkdirAll(etc, 0o755), os.WriteFile(place, servers, 0o644))
}
