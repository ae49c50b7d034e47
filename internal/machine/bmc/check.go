package bmc

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
)

const (
	checkers = 128
	// A check gives a BMC less time than an action does, so slowness is only a warning.
	checkAnswer = 8 * time.Second
	checkLimit  = 20 * time.Second
)

// Check logs in once to the BMC of each row that has one, and reads the power
// state. It changes nothing, but pins each certificate that it sees first. csvPath is for the findings.
func Check(ctx context.Context, machines []hardware.Machine, csvPath string) (findings finding.List) {
	ctx, cancel := context.WithTimeout(ctx, checkLimit)
	defer cancel()
	var checks errgroup.Group
	checks.SetLimit(checkers)
	errs := make([]error, len(machines))
	for i, machine := range machines {
		if machine.BMC != nil {
			checks.Go(func() error {
				errs[i] = check(ctx, machine)
				return nil
			})
		}
	}
	_ = checks.Wait()
	unchecked := 0
	var told []string
	for i, err := range errs {
		if failure, ok := errors.AsType[*Error](err); ok {
			findings.Add(failure.finding(csvPath, machines[i]))
		} else if ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
			unchecked++
		} else if err != nil && !slices.Contains(told, err.Error()) {
			// A fault of the file with the pins is the same for every row.
			told = append(told, err.Error())
			findings.Add(finding.Place{File: csvPath, Field: "bmc_ip"}.Error(err.Error(), ""))
		}
	}
	if unchecked > 0 {
		findings.Add(finding.Place{File: csvPath, Field: "bmc_ip"}.Warning(
			"the check ended before it had heard from "+finding.Plural(unchecked, "BMC"), "ask one alone with `ingot power status MACHINE`"))
	}
	return findings
}

func check(ctx context.Context, machine hardware.Machine) error {
	b, err := OfRow(machine)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	b.patience.answer = min(b.patience.answer, checkAnswer)
	_, err = b.once().SetPower(ctx, bmcv1.PowerStatus)
	return err
}

func (e *Error) finding(csvPath string, machine hardware.Machine) finding.Finding {
	at, subject := finding.Place{File: csvPath, Line: machine.Line, Field: "bmc_ip", Value: e.Host}, "the BMC of "+machine.Hostname
	switch e.Reason {
	case LoginRefused, NoLogin:
		at.Field, at.Value, subject = "bmc_password", "", subject+" at "+e.Host
	case CertificateChanged:
		return at.Error(subject+" "+e.Problem, e.Fix)
	case Slow, Busy:
		return at.Warning(subject+" "+e.Problem, e.Fix)
	}
	return at.Error(subject+" "+e.Problem, e.Fix+"; to use the power button instead, empty the row's bmc_ cells")
}
