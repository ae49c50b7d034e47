//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/machine/journal"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// readyRounds is how often the command and the floor each run, in turn.
const readyRounds = 3

// readyRun is one `create cluster`, from its start to its exit.
type readyRun struct {
	took, cpu time.Duration
	megabytes float64
	// stages has the time since the command's start at which each was first reached.
	stages map[timeline.Stage]time.Duration
}

// BenchmarkTimeToReady has HookOS in the cache, and each time an image that Ingot has not packed before.
func BenchmarkTimeToReady(b *testing.B) {
	const target = 1.5
	floor := newFloor(b)
	var runs []readyRun
	var floors []time.Duration
	for range readyRounds {
		runs = append(runs, timeCreation(b))
		floors = append(floors, floor.time(b))
		fmt.Printf("the command took %.1f s, and the floor %.1f s\n", runs[len(runs)-1].took.Seconds(), floors[len(floors)-1].Seconds())
	}
	slices.SortFunc(runs, func(a, b readyRun) int { return cmp.Compare(a.took, b.took) })
	run, least := runs[readyRounds/2], slices.Sorted(slices.Values(floors))[readyRounds/2]
	peak := slices.MaxFunc(runs, func(a, b readyRun) int { return cmp.Compare(a.megabytes, b.megabytes) }).megabytes
	ratio := run.took.Seconds() / least.Seconds()

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nthe median run, until\tseconds\tsince the command")
	var last time.Duration
	for _, stage := range slices.SortedFunc(maps.Keys(run.stages), func(a, b timeline.Stage) int { return cmp.Compare(run.stages[a], run.stages[b]) }) {
		fmt.Fprintf(table, "%s\t%.1f\t%.1f\n", stage, (run.stages[stage] - last).Seconds(), run.stages[stage].Seconds())
		last = run.stages[stage]
	}
	fmt.Fprintf(table, "the command has ended\t%.1f\t%.1f\n", (run.took - last).Seconds(), run.took.Seconds())
	fmt.Fprintf(table, "floor: from power-on to usable, already installed\t\t%.1f\n", least.Seconds())
	fmt.Fprintf(table, "ratio of the medians (target: at most %.1f)\t\t%.2f\n", target, ratio)
	fmt.Fprintf(table, "ingot's own CPU seconds\t\t%.1f\n", run.cpu.Seconds())
	fmt.Fprintf(table, "ingot's peak memory in any run, MB (target: under 250)\t\t%.0f\n", peak)
	fmt.Fprintf(table, "HookOS's kernel and initramfs, MB (target: under 60)\t\t%.1f\n", float64(hookOSBytes(b))/1e6)
	if err := table.Flush(); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ratio, "x-floor")
}

func timeCreation(b *testing.B) readyRun {
	// The cache knows an image by its path.
	image := filepath.Join(b.TempDir(), "node.img.zst")
	mustRun(b, exec.Command("cp", nodeImage(b), image))
	s := newTimedSite(b, image)
	defer s.powerOff()
	begun := time.Now()
	create := s.netboot()
	create.exit(0, clusterLimit)
	took, used := time.Since(begun), create.cmd.ProcessState
	megabytes := float64(used.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
	return readyRun{took, used.UserTime() + used.SystemTime(), megabytes, s.stagesSince(begun)}
}

// BenchmarkNetworkFirst times the restart after an install, on a machine that tries every way of netbooting before its disk.
func BenchmarkNetworkFirst(b *testing.B) {
	restart := func(m lab.Machine) float64 {
		s := newSite(b, lab.Spec{Machines: []lab.Machine{m}}, nodeImage(b))
		defer s.powerOff()
		begun, create := time.Now(), s.netboot()
		defer create.interrupt()
		create.await("the installed OS is up", clusterLimit)
		stages := s.stagesSince(begun)
		return (stages[timeline.OS] - stages[timeline.Reboot]).Seconds()
	}
	// QEMU then puts PXE and HTTP boot, over IPv4 and IPv6, ahead of the disk at every start.
	every, one := restart(lab.Machine{Firmware: lab.UEFIWithIPXE}), restart(lab.Machine{})
	fmt.Printf("\nfrom the reboot to the OS's call: %.1f s with all network entries first, and %.1f s with one: %.2fx\n", every, one, every/one)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(every/one, "x-one-entry")
}

func (s site) stagesSince(begun time.Time) map[timeline.Stage]time.Duration {
	stages := map[timeline.Stage]time.Duration{}
	for _, entry := range orFatal(journal.Of(orFatal(journal.Read(filepath.Join(s.Dir(), stateDir)))(s.t), node))(s.t) {
		_, isSeen := stages[entry.Stage]
		if !isSeen && entry.Stage != timeline.Action && (entry.Kind == timeline.Reached || entry.Stage == timeline.Power) {
			stages[entry.Stage] = entry.At.Sub(begun)
		}
	}
	return stages
}

func hookOSBytes(b *testing.B) (total int64) {
	dir := b.TempDir()
	mustRun(b, exec.Command(ingot, "hookos", "build", "-o", dir))
	for _, name := range []string{"vmlinuz-x86_64", "initramfs-x86_64"} {
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil {
			b.Fatal(err)
		}
		total += info.Size()
	}
	return total
}
