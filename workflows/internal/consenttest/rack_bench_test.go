//go:build e2e

package consenttest

import (
	"fmt"
	"testing"
	"time"

	"github.com/ingot/ingot/workflows/internal/sitetest"
)

// serverPace is that of a rack server with a SATA SSD. It is an estimate, since no server has been timed.
var serverPace = pace{
	selfTest: 2 * time.Minute, hookOS: 20 * time.Second, write: time.Minute, systemStart: 30 * time.Second,
	kubeadmInit: time.Minute, kubeadmJoin: 20 * time.Second, question: 2 * time.Second,
}

// BenchmarkRack times a cluster of 100 beside one of a single node. Both mostly wait, so they run at once.
func BenchmarkRack(b *testing.B) {
	const nodes, target, patience = 100, 1.3, 40 * time.Minute
	one, rack := buildSite(b, 1), buildSite(b, nodes)
	one.pace, rack.pace = serverPace, serverPace
	rack.writeCluster(nodes - 1)
	begun := time.Now()
	single, whole := one.create(), rack.create()
	timeOf := func(run *sitetest.Run) time.Duration {
		select {
		case <-run.Ended:
		case <-time.After(patience):
			run.Kill()
		}
		run.Exit(0)
		return time.Since(begun)
	}
	short, long := timeOf(single), timeOf(whole)
	rack.wantNodes(rack.machines...)
	ratio, used := long.Seconds()/short.Seconds(), whole.Cmd.ProcessState
	fmt.Printf("\none node in %.0f s, %d in %.0f s with %.0f s of Ingot's CPU: %.2fx, target at most %.1fx: %s\n",
		short.Seconds(), nodes, long.Seconds(), (used.UserTime() + used.SystemTime()).Seconds(), ratio, target,
		map[bool]string{true: "met", false: "MISSED"}[ratio <= target])
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ratio, "x-one-node")
}
