//go:build e2e

package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/image/nodeimage"
	"github.com/ingot/ingot/internal/lab"
)

const (
	crowdPods   = 100
	podsPerApp  = 10
	speedRounds = 5
	// speedSeconds is the length of one transfer.
	speedSeconds = 4
)

// crowdPod is never scheduled, since an emulated node cannot run a hundred.
const crowdPod = `---
apiVersion: v1
kind: Pod
metadata: {name: crowd-%d, labels: {app: app-%d, tier: web, release: stable}}
spec:
  schedulingGates: [{name: ingot.test/never}]
  containers:
  - {name: web, image: web, ports: [{name: http, containerPort: 8080}], env: [{name: SETTINGS, value: %s}]}
`

const crowdApp = `---
apiVersion: v1
kind: Service
metadata: {name: app-%[1]d}
spec: {selector: {app: app-%[1]d}, ports: [{port: 80, targetPort: http}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: app-%[1]d}
spec:
  podSelector: {matchLabels: {app: app-%[1]d}}
  ingress: [{from: [{podSelector: {matchLabels: {tier: web}}}]}]
`

const sourcePolicy = `apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: source}
spec:
  podSelector: {matchLabels: {run: source}}
  ingress: [{from: [{podSelector: {matchLabels: {run: sink}}}]}]
`

// BenchmarkNodeService measures ingot-node on a real node, since the host's kernel may be unable to queue packets.
func BenchmarkNodeService(b *testing.B) {
	s := newSite(b, lab.Spec{Machines: []lab.Machine{{}}}, nodeImage(b))
	s.netboot().exit(0, clusterLimit)
	// metrics-server's start would take its share of the first transfers.
	s.showsItsLoad()
	share, megabytes := s.measureThroughput(), s.measureServiceMemory()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(share, "%-throughput")
	b.ReportMetric(megabytes, "MB")
}

func (s site) applyText(manifest string) {
	eventually(s.t, bootLimit, "/", func() *exec.Cmd {
		apply := s.kubectl("apply", "--server-side", "--validate=false", "-f", "-")
		apply.Stdin = strings.NewReader(manifest)
		return apply
	})
}

// measureThroughput returns the percentage that one connection between two pods keeps under a policy that allows it.
func (s site) measureThroughput() float64 {
	for pod, script := range map[string]string{"source": "exec nc -ll -p 9000 -e dd if=/dev/zero bs=64k", "sink": "exec sleep 86400"} {
		s.awaitKubectl("created", "run", pod, "--image", nodeimage.ToolboxImage, "--", "sh", "-c", script)
	}
	s.awaitKubectl("sink condition met", "wait", "--for=condition=Ready", "pod/source", "pod/sink")
	address := s.awaitKubectl(".", "get", "pod", "source", "-o", "jsonpath={.status.podIP}")
	transfer := func(isJudged bool) (speed float64) {
		// With no policy in the cluster, the node's firewall has no rule that queues a packet.
		gate := fmt.Sprintf("until [ $(nft list table inet ingot-policy | grep -q queue && echo true || echo false) = %t ]; do sleep 1; done", isJudged)
		waiter := s.ssh("ssh-key", "sudo", "timeout", "120", "sh")
		waiter.Stdin = strings.NewReader(gate)
		mustRun(s.t, waiter)
		script := fmt.Sprintf("bytes() { cat /sys/class/net/eth0/statistics/rx_bytes; }; before=$(bytes); "+
			"sleep %d | timeout %[1]d nc %s 9000 >/dev/null 2>&1; echo $(($(bytes) - before))", speedSeconds, address)
		var bytes float64
		if _, err := fmt.Sscan(mustRun(s.t, s.kubectl("exec", "sink", "--", "sh", "-c", "exec 2>/dev/null; "+script)), &bytes); err != nil || bytes < 1e6 {
			s.t.Fatalf("the sink has got %.0f bytes: %v", bytes, err)
		}
		return bytes / 1e6 / speedSeconds
	}
	var open, judged []float64
	for range speedRounds {
		open = append(open, transfer(false))
		s.applyText(sourcePolicy)
		judged = append(judged, transfer(true))
		s.awaitKubectl("deleted", "delete", "networkpolicy", "source")
	}
	median := func(speeds []float64) float64 { return slices.Sorted(slices.Values(speeds))[speedRounds/2] }
	share := 100 * median(judged) / median(open)
	fmt.Printf("\nMB/s with no policy: %.0f\nMB/s under a policy: %.0f\nthe median keeps %.0f%% (target: at least 90)\n", open, judged, share)
	return share
}

// measureServiceMemory returns the most that the process has had resident, the pages of its program included.
func (s site) measureServiceMemory() float64 {
	var crowd []byte
	for i := range crowdPods {
		crowd = fmt.Appendf(crowd, crowdPod, i, i/podsPerApp, strings.Repeat("x", 2000))
		if i%podsPerApp == 0 {
			crowd = fmt.Appendf(crowd, crowdApp, i/podsPerApp)
		}
	}
	s.applyText(string(crowd))
	reader := s.ssh("ssh-key", "sh")
	reader.Stdin = strings.NewReader(`sleep 5; awk '/^(VmHWM|RssAnon):/ {print $2}' /proc/$(pidof ingot-node)/status`)
	var peakKiB, ownKiB float64
	if _, err := fmt.Sscan(mustRun(s.t, reader), &peakKiB, &ownKiB); err != nil {
		s.t.Fatal(err)
	}
	const megabytesPerKiB = 1024 / 1e6
	fmt.Printf("ingot-node with %d pods: %.1f MB resident at most (target: under 40), and %.1f MB now that is not its program's pages\n",
		crowdPods, peakKiB*megabytesPerKiB, ownKiB*megabytesPerKiB)
	return peakKiB * megabytesPerKiB
}
