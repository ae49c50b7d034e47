//go:build e2e

package bootstorm

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ingot/ingot/internal/lab/netnstest"
)

func TestMain(m *testing.M) { netnstest.Main(m) }

const (
	listed       = 10_000
	leasesAtOnce = 64
	loaderSize   = 1 << 20
	// Each time is the median of so many rounds, in which the servers take turns.
	rounds = 3
)

// storm is how a number of machines fared.
type storm struct {
	took            time.Duration
	served, retries int64
}

// run fails the benchmark on a wrong answer, and only counts a missing one.
func (r *rack) run(b *testing.B, machines, atOnce int, boot func(machine int) error) storm {
	var group errgroup.Group
	var next, served atomic.Int64
	r.retries.Store(0)
	begun := time.Now()
	for range atOnce {
		group.Go(func() error {
			for machine := int(next.Add(1)) - 1; machine < machines; machine = int(next.Add(1)) - 1 {
				if err := boot(machine); err == nil {
					served.Add(1)
				} else if !errors.Is(err, errNoAnswer) {
					return fmt.Errorf("machine %d: %w", machine, err)
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		b.Fatal(err)
	}
	return storm{time.Since(begun), served.Load(), r.retries.Load()}
}

func (r *rack) leaseAll(b *testing.B) storm {
	return r.run(b, listed, leasesAtOnce, func(machine int) error {
		_, err := r.lease(machine)
		return err
	})
}

// bootAtOnce has each machine take its lease, and fetch its loader from its own address.
func (r *rack) bootAtOnce(b *testing.B, machines int, loader []byte) storm {
	conns := make([]*net.UDPConn, machines)
	for i := range conns {
		conns[i] = r.machines.ListenUDP(addressOf(i).String() + ":0")
		defer conns[i].Close()
	}
	return r.run(b, machines, machines, func(machine int) error {
		name, err := r.lease(machine)
		if err != nil {
			return err
		}
		return r.fetch(conns[machine], name, loader)
	})
}

func median(storms []storm) storm {
	return slices.SortedFunc(slices.Values(storms), func(a, b storm) int { return cmp.Compare(a.took, b.took) })[len(storms)/2]
}

func (s storm) rate() float64 { return float64(s.served) / s.took.Seconds() }

// BenchmarkBootStorm prints each figure beside its target.
func BenchmarkBootStorm(b *testing.B) {
	loader := make([]byte, loaderSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(loader) // It never fails.
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "\n10,000 machines listed\tIngot\tcompared with\tresult\ttarget\t")
	row := func(name, ours, theirs, result, target string, met bool) {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", name, ours, theirs, result, target, map[bool]string{true: "met", false: "MISSED"}[met])
	}
	oneRow := startWithOneRow(b, loader)
	startRow := func(name string, took time.Duration) {
		ratio := took.Seconds() / oneRow.Seconds()
		row(name, fmt.Sprintf("%.2f s", took.Seconds()), fmt.Sprintf("one row: %.2f s", oneRow.Seconds()), fmt.Sprintf("%.2fx", ratio), "at most 5x", ratio <= 5)
	}

	ours, theirs := newIngot(b, listed, loader), newRack(b)
	startRow("ready, first start", ours.start())
	whileStoring := ours.rack.leaseAll(b)
	ours.awaitStored()

	// Both servers run throughout, but only one has work at any time.
	compare := func(times int, load func(*rack) storm) (storm, storm) {
		var ingots, dnsmasqs []storm
		for range times {
			ingots = append(ingots, load(ours.rack))
			dnsmasq := startDnsmasq(b, theirs, listed, loader)
			dnsmasqs = append(dnsmasqs, load(theirs))
			dnsmasq.Stop()
		}
		return median(ingots), median(dnsmasqs)
	}
	i, d := compare(rounds, func(r *rack) storm { return r.leaseAll(b) })
	leaseRow := func(name string, s storm) {
		row(name, fmt.Sprintf("%.0f/s", s.rate()), fmt.Sprintf("dnsmasq: %.0f/s", d.rate()),
			fmt.Sprintf("%.1fx", s.rate()/d.rate()), "at least 8x", s.rate() >= 8*d.rate() && s.served == listed)
	}
	leaseRow("leases, 64 at a time", i)
	leaseRow("the same while first storing the rows", whileStoring)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(i.rate()/d.rate(), "x-dnsmasq-leases")

	i, d = compare(rounds, func(r *rack) storm { return r.bootAtOnce(b, 200, loader) })
	ratio := i.took.Seconds() / d.took.Seconds()
	row("200 at once: lease and 1 MiB loader", i.String(), "dnsmasq: "+d.String(), fmt.Sprintf("%.2fx", ratio), "at most 1.25x", ratio <= 1.25 && i.served == 200)

	i, d = compare(1, func(r *rack) storm { return r.bootAtOnce(b, 1000, loader) })
	row("1,000 at once", i.String(), "dnsmasq: "+d.String(), "", "all, no retry", i.served == 1000 && i.retries == 0)

	peak := ours.peakMegabytes()
	ours.Stop()
	startRow("ready, with the rows stored", ours.start())
	ours.rack.leaseAll(b)
	peak = max(peak, ours.peakMegabytes())
	row("peak memory of both runs", fmt.Sprintf("%.0f MB", peak), "", "", "under 700 MB", peak < 700)
}

func (s storm) String() string {
	return fmt.Sprintf("%d in %.2f s, %d retries", s.served, s.took.Seconds(), s.retries)
}

// startWithOneRow leaves out the first start, which may build HookOS.
func startWithOneRow(b *testing.B, loader []byte) time.Duration {
	var starts []time.Duration
	for range 1 + rounds {
		serve := newIngot(b, 1, loader)
		starts = append(starts, serve.start())
		serve.Stop()
	}
	return slices.Sorted(slices.Values(starts[1:]))[rounds/2]
}

// BenchmarkRestart times `serve` on a state that has as many rows as a file may usefully have.
func BenchmarkRestart(b *testing.B) {
	const rows, target = 50_000, 20 * time.Second
	loader := make([]byte, loaderSize)
	oneRow, serve := startWithOneRow(b, loader), newIngot(b, rows, loader)
	serve.start()
	serve.awaitStored()
	serve.Stop()
	took := serve.start()
	fmt.Printf("\nready with %d rows stored in %.1f s and %.0f MB, and with one in %.1f s; target under %s: %s\n",
		rows, took.Seconds(), serve.peakMegabytes(), oneRow.Seconds(), target, map[bool]string{true: "met", false: "MISSED"}[took < target])
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took.Seconds()/oneRow.Seconds(), "x-one-row")
}
