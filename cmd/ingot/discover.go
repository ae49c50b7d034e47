package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app"
	"github.com/ingot/ingot/internal/app/discover"
	"github.com/ingot/ingot/internal/app/page"
	"github.com/ingot/ingot/internal/app/preflight"
	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/machine/bmc"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/netboot/boots"
	"github.com/ingot/ingot/internal/store/state"
)

// discovery is one run of `discover`.
type discovery struct {
	cmd     *cobra.Command
	flags   servingFlags
	yes     yesFlag
	path    string
	session discover.Session
	bmcs    []string
	login   hardware.Login
}

func newDiscoverCommand() *cobra.Command {
	d := &discovery{}
	d.cmd = &cobra.Command{
		Use:   "discover [-o hardware.csv]",
		Short: "Write the rows of machines that nobody has listed",
		Long: `Write the rows of machines that nobody has listed.

For a limited time, each unlisted machine that netboots starts HookOS once, tells what it
is, and restarts. No disk is changed. With --bmc, those BMCs are asked, and nothing netboots.
Rows are only added. That of a machine which may hold data is a comment, until you take its # away.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return d.run() },
	}
	flags := d.cmd.Flags()
	flags.StringVarP(&d.path, "output", "o", usualCSV, "the `FILE` to add the rows to; made if it is missing")
	flags.DurationVar(&d.session.Duration, "timeout", 15*time.Minute, "how long to answer unlisted machines; Ctrl-C ends it sooner")
	flags.IntVar(&d.session.Count, "count", 0, "end once this `NUMBER` of machines has been found")
	flags.StringSliceVar(&d.bmcs, "bmc", nil, "the `ADDRESSES` of BMCs to ask, between commas, each as in the column bmc_ip")
	flags.StringVar(&d.login.Username, "bmc-username", "", "the `NAME` to log in to those with")
	flags.StringVar(&d.login.Password, "bmc-password", "env:BMC_PASSWORD", "where their password is: env:NAME or file:PATH")
	flags.BoolVarP(&d.yes.given, "yes", "y", false, "do not ask before unlisted machines are netbooted")
	d.flags.addPlaceTo(d.cmd)
	d.flags.addBootingTo(d.cmd)
	addPageFlag(d.cmd)
	return d.cmd
}

func (d *discovery) parse() (serving, error) {
	s, err := d.flags.parse()
	switch {
	case err != nil:
		return s, err
	case d.session.Duration <= 0 || d.session.Count < 0:
		return s, usagef("give --timeout a duration such as 15m, and --count a number such as 2")
	case s.mode == boots.Off:
		return s, usagef("--dhcp-mode off would find no machine: use proxy or reservation, or give --bmc")
	case len(d.bmcs) == 0:
		return s, nil
	case d.login.Username == "":
		return s, usagef("--bmc needs --bmc-username")
	case !strings.HasPrefix(d.login.Password, "env:") && !strings.HasPrefix(d.login.Password, "file:"):
		return s, usagef("--bmc-password takes env:NAME or file:PATH, since other users of this host can read a command line")
	}
	s.mode = boots.ISO
	return s, nil
}

func (d *discovery) run() error {
	ctx := d.cmd.Context()
	s, err := d.parse()
	if err != nil {
		return err
	}
	sheet, findings := hardware.OpenSheet(d.path)
	if err := showFindings(d.cmd, findings); err != nil {
		return err
	}
	// A machine whose BMC does not answer is known by that BMC's address once it has booted.
	bmc.FindPorts(ctx, sheet.Machines, func(string) []net.HardwareAddr { return nil })
	request := preflight.Request{Machines: sheet.Machines, Interface: s.interfaceName, Address: s.address, Mode: s.mode}
	check := preflight.Network
	if len(d.bmcs) > 0 {
		check = preflight.Place
	}
	plan, findings := check(ctx, request)
	if err := showFindings(d.cmd, findings); err != nil {
		return err
	}
	app.BypassProxy(plan.Subnet)
	network, err := discover.Survey(ctx, plan.Network.Interface, netip.PrefixFrom(plan.Network.Address, plan.Subnet.Bits()), sheet.Machines)
	if err != nil {
		return fmt.Errorf("looking for free addresses on %s, which needs sudo or CAP_NET_RAW: %w", plan.Network.Interface, err)
	}
	writer := discover.NewWriter(sheet, network, d.cmd.OutOrStdout())
	if len(d.bmcs) > 0 {
		err = showFindings(d.cmd, writer.AskBMCs(ctx, d.logins()))
	} else {
		err = d.netboot(ctx, writer, plan, sheet.Machines)
	}
	return d.conclude(writer, err)
}

func (d *discovery) logins() (logins []hardware.Login) {
	for _, address := range d.bmcs {
		logins = append(logins, hardware.Login{Address: strings.TrimSpace(address), Username: d.login.Username, Password: d.login.Password})
	}
	return logins
}

func (d *discovery) netboot(ctx context.Context, writer *discover.Writer, plan preflight.Plan, rows []hardware.Machine) (err error) {
	host, err := d.flags.host(d.cmd)
	if err != nil {
		return err
	}
	if !d.yes.agrees(d.cmd, plan.Network.Interface, d.steps(plan)) {
		return errors.New("no machine has been answered")
	}
	progress := ui.NewProgress(d.cmd.ErrOrStderr(), time.Now())
	defer progress.Close()
	progress.Say("%s", plan.Why)
	build := func(ctx context.Context, a arch.Arch) (string, error) {
		return host.BootFiles().Ensure(ctx, a, func(step string) { progress.Say("%s", step) }, nil)
	}
	bootDir, err := stack.EnsureHookOS(ctx, stack.Options{Host: host, Machines: rows, Progress: progress}, zap.NewNop())
	if err != nil {
		return err
	}
	board, endPage, err := openPage(d.cmd, progress, state.Location{}, page.Options{Title: "discover"})
	if err != nil {
		return err
	}
	defer endPage(&err)
	tracker := timeline.NewTracker(nil)
	tracking, stopTracking := context.WithCancel(context.WithoutCancel(ctx))
	var tracked sync.WaitGroup
	tracked.Go(func() { tracker.Run(tracking, progress) })
	defer tracked.Wait()
	defer stopTracking()

	d.session.Services = boots.Config{Network: plan.Network, BootDir: bootDir, BuildHookOS: build, IPXEDir: host.IPXEDir, Events: tracker}
	d.session.Found = board.Describe
	d.session.Listening = func() {
		progress.Say("switch the machines on now, and have them boot from the network; Ctrl-C ends the search")
	}
	return writer.Netboot(ctx, d.session)
}

func (d *discovery) steps(plan preflight.Plan) []string {
	steps := []string{
		fmt.Sprintf("for up to %s, netboot EVERY machine on %s (%s) that asks to and is not in %s, whoever owns it",
			d.session.Duration, plan.Network.Interface, plan.Subnet, d.path),
		"look at each for about a minute, change none of its disks, and restart it",
	}
	if plan.Network.Mode == boots.Reservation {
		steps = append(steps, "lend each a free address for that time")
	}
	return steps
}

func (d *discovery) conclude(writer *discover.Writer, err error) error {
	listed, held := writer.Counts()
	if listed+held == 0 && err == nil && len(d.bmcs) == 0 {
		return errors.New("no new machine has netbooted: check that it is cabled to this network, and choose the network in its boot menu (often F12)")
	}
	if listed+held == 0 {
		return err
	}
	app.GiveToSudoUser(d.path)
	fmt.Fprintf(d.cmd.ErrOrStderr(), "Added %s to %s", finding.Plural(listed, "machine"), d.path)
	if held > 0 {
		fmt.Fprintf(d.cmd.ErrOrStderr(), ", and %d more as comments", held)
	}
	fmt.Fprintln(d.cmd.ErrOrStderr(), ". Delete the row of any that is not yours to erase, and check that no DHCP server gives out their addresses.")
	return err
}
