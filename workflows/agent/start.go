package agent

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"syscall"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ingot/ingot/internal/installer/bootargs"
	"github.com/ingot/ingot/internal/installer/facts"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

const (
	// introductionPatience outlasts a switch port that forwards nothing for most of a minute.
	introductionPatience = time.Minute
	// visitPatience is how long an unlisted machine is kept from its own disk when Ingot cannot be told of it.
	visitPatience = 8 * time.Minute
	// verdictPatience is that time once the facts are there.
	verdictPatience = time.Minute
	// visitPause is the wait between two reports of a machine that waits for a rule.
	visitPause = 10 * time.Second
)

// Machine is what Start needs of HookOS, besides a Host.
type Machine interface {
	// Connect returns once the network is up. It tells the port only if it had several to choose from.
	Connect(context.Context) (port net.HardwareAddr, err error)
	// Facts waits for the devices. With everyPort, it also tries the other ports and listens for their neighbours.
	Facts(ctx context.Context, everyPort bool) (facts.Facts, error)
}

// Start is Run for a machine that has just booted HookOS, by whichever way.
func Start(ctx context.Context, config Config, machine Machine) (err error) {
	if config.Params.Unlisted {
		return visit(ctx, config, machine)
	}
	if !config.Params.Server.IsValid() {
		return startFromISO(ctx, config, machine)
	}
	if config.Params.Port, err = machine.Connect(ctx); err != nil {
		return err
	}
	go tellFacts(ctx, config, machine)
	return Run(ctx, config)
}

// tellFacts does not hold up an install, which can do without them.
func tellFacts(ctx context.Context, config Config, machine Machine) {
	found, err := machine.Facts(ctx, false)
	if err == nil {
		_, err = tell(ctx, config.Params.Home, found)
	}
	config.Log.Debug("told the machine's facts", zap.Error(err))
}

func tell(ctx context.Context, home bootargs.Home, found facts.Facts) (bootargs.Verdict, error) {
	text, err := json.Marshal(found)
	if err != nil {
		return "", err
	}
	return home.Tell(ctx, text)
}

// visit changes nothing on an unlisted machine, and sends it back to its own disk unless there is a Workflow for it.
func visit(ctx context.Context, config Config, machine Machine) error {
	verdict, err := beLookedAt(ctx, config, machine)
	if verdict == bootargs.Enrol {
		return Run(ctx, config)
	}
	config.Log.Info("this machine is not listed, so it restarts as it was", zap.Error(err))
	return config.Host.Reboot()
}

func beLookedAt(ctx context.Context, config Config, machine Machine) (bootargs.Verdict, error) {
	looking, cancel := context.WithTimeout(ctx, visitPatience)
	defer cancel()
	if _, err := machine.Connect(looking); err != nil {
		return "", err
	}
	config.Log.Info("looking at this machine for Ingot; no disk is changed")
	found, err := machine.Facts(looking, true)
	if err != nil {
		return "", err
	}
	for lastAnswer := time.Now(); ; {
		verdict, err := tell(ctx, config.Params.Home, found)
		switch {
		case verdict == bootargs.Wait:
			lastAnswer = time.Now()
		case err == nil, isTurnedAway(err), time.Since(lastAnswer) > verdictPatience:
			return verdict, err
		}
		if err := pause(ctx, visitPause); err != nil {
			return "", err
		}
	}
}

// isTurnedAway tells whether the admin machine is there, and wants nothing of this machine.
func isTurnedAway(err error) bool {
	return errors.Is(err, bootargs.ErrNotExpected) || errors.Is(err, syscall.ECONNREFUSED)
}

// startFromISO asks for each nonce, since the ISO may be in for one boot only. While
// the machine is not expected, it starts the OS that Ingot has installed, or else waits.
func startFromISO(ctx context.Context, config Config, machine Machine) error {
	waiting := zap.New(zapcore.NewSamplerWithOptions(config.Log.Core(), time.Minute, 1, 0))
	for mayLeave := true; ctx.Err() == nil; {
		err := introduce(ctx, &config, machine)
		if err == nil {
			go tellFacts(ctx, config, machine)
			if err = spendNonce(ctx, config); !errors.Is(err, protocol.ErrRejected) {
				return err
			}
			// After a failure the machine stays for another try, as one that has netbooted does.
			mayLeave = false
		}
		if mayLeave {
			err = errors.Join(err, startInstalled(ctx, config))
		}
		waiting.Info("waiting for `ingot create cluster` to ask for this machine", zap.Error(err))
		_ = pause(ctx, idlePause)
	}
	return ctx.Err()
}

func introduce(ctx context.Context, config *Config, machine Machine) (err error) {
	ctx, cancel := context.WithTimeout(ctx, introductionPatience)
	defer cancel()
	if config.Params.Port, err = machine.Connect(ctx); err != nil {
		return err
	}
	for {
		introduction, err := config.Params.Home.Introduce(ctx)
		if err == nil {
			config.Params.Server, config.Params.Fingerprint, config.Nonce = introduction.Server, introduction.Fingerprint, introduction.Nonce
		}
		if err == nil || isTurnedAway(err) || pause(ctx, idlePause) != nil {
			return err
		}
	}
}
