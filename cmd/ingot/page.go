package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/app"
	"github.com/ingot/ingot/internal/app/page"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/store/state"
)

const pageFlagName = "page-address"

// pageFlag is the address of the live page.
type pageFlag struct{ netip.AddrPort }

func addPageFlag(cmd *cobra.Command) {
	cmd.Flags().Var(&pageFlag{netip.MustParseAddrPort("127.0.0.1:0")}, pageFlagName, "where the live page listens, on loopback; port 0 takes a free one")
}

func (*pageFlag) Type() string { return "HOST:PORT" }

func (f *pageFlag) Set(text string) (err error) {
	f.AddrPort, err = netip.ParseAddrPort(strings.Replace(text, "localhost:", "127.0.0.1:", 1))
	if err != nil || !f.Addr().IsLoopback() {
		return errors.New("the page has no login and no TLS, so give a loopback address and a port, such as 127.0.0.1:7180. " +
			"To see it from elsewhere, use `ssh -L 7180:127.0.0.1:7180 THIS-HOST` or `kubectl port-forward POD 7180`")
	}
	return nil
}

// openPage serves the live page, with the history that is at that location, and all that
// progress is told from now on. Its end takes the command's error, and is to be deferred.
func openPage(cmd *cobra.Command, progress *ui.Progress, at state.Location, options page.Options) (board *page.Board, end func(*error), err error) {
	options.Address = cmd.Flag(pageFlagName).Value.(*pageFlag).AddrPort
	if at != (state.Location{}) {
		if options.History, err = at.Timeline(cmd.Context()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			progress.Say("warning: the page cannot show earlier runs: %v", err)
		}
	}
	live, err := page.Open(options)
	if err != nil {
		return nil, nil, err
	}
	progress.Say("watch it at %s", live.URL)
	progress.Mirror(live)
	return live.Board, func(outcome *error) { live.Close(cmp.Or(cmd.Context().Err(), *outcome)) }, nil
}

type clusterJob = func(context.Context, time.Duration, *ui.Progress) error

// withPage adds the live page to a job on plan's cluster.
func withPage(cmd *cobra.Command, plan *app.Plan, job clusterJob) clusterJob {
	return func(ctx context.Context, timeout time.Duration, progress *ui.Progress) (err error) {
		board, end, err := openPage(cmd, progress, plan.Location, page.Options{
			Title:       cmd.Parent().Name() + " cluster " + plan.Cluster.Name,
			HardwareCSV: plan.HardwareFile, Machines: plan.Machines,
		})
		if err != nil {
			return err
		}
		defer end(&err)
		plan.Roster = board
		return job(ctx, timeout, progress)
	}
}
