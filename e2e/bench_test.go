//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
	"github.com/ingot/ingot/internal/machine/journal"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// BenchmarkTimeToReady times `create cluster` from its start to its exit. HookOS
// is in the cache, and the image is one that Ingot has not packed before.
func BenchmarkTimeToReady(b *testing.B) {
	image := filepath.Join(b.TempDir(), "node.img.zst")
	mustRun(b, exec.Command("cp", nodeImage(b), image))

	s := newSite(b, lab.Spec{Machines: []lab.Machine{{}}}, image)
	begun := time.Now()
	create := s.netboot()
	create.exit(0, clusterLimit)
	whole := time.Since(begun)
	s.powerOff()
	floor := timeFloor(b, image)

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nuntil\tseconds\tsince the command")
	printStages(b, table, s, begun)
	fmt.Fprintf(table, "the command has ended\t\t%.1f\n", whole.Seconds())
	fmt.Fprintf(table, "floor: from power-on to Ready, already installed\t\t%.1f\n", floor.Seconds())
	fmt.Fprintf(table, "ratio (target: at most 2.0)\t\t%.2f\n", whole.Seconds()/floor.Seconds())
	fmt.Fprintf(table, "ingot's peak memory, MB (target: under 400)\t\t%.0f\n", float64(create.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6)
	fmt.Fprintf(table, "HookOS's kernel and initramfs, MB (target: under 60)\t\t%.1f\n", float64(hookOSBytes(b))/1e6)
	if err := table.Flush(); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(whole.Seconds()/floor.Seconds(), "x-floor")
}

func printStages(b *testing.B, table *tabwriter.Writer, s site, begun time.Time) {
	entries, err := journal.Of(orFatal(journal.Read(filepath.Join(s.Dir(), stateDir)))(s.t), node)
	if err != nil {
		b.Fatal(err)
	}
	last, seen := begun, map[timeline.Stage]bool{timeline.Action: true}
	for _, entry := range entries {
		if !seen[entry.Stage] && (entry.Kind == timeline.Reached || entry.Stage == timeline.Power) {
			fmt.Fprintf(table, "%s\t%.1f\t%.1f\n", entry.Stage, entry.At.Sub(last).Seconds(), entry.At.Sub(begun).Seconds())
			last, seen[entry.Stage] = entry.At, true
		}
	}
}

// timeFloor boots a disk that holds the image and a seed, and has never been
// started, on a machine that does not netboot. Ingot only makes that disk.
func timeFloor(b *testing.B, image string) time.Duration {
	maker := newSite(b, lab.Spec{Machines: []lab.Machine{{}}}, image)
	create := maker.netboot()
	create.await(saysInstalled, clusterLimit)
	maker.powerOff()
	kubeconfig := mustRun(b, maker.store("get", "secret", labcluster.Name+"-kubeconfig", "-o", "go-template={{ .data.value | base64decode }}"))
	create.interrupt()
	disk := maker.DiskPath(node, 0)
	removeReporter(b, disk)

	s := newSite(b, lab.Spec{Machines: []lab.Machine{{DiskOnly: true, Disks: []lab.Disk{{File: disk}}}}}, image)
	writeFile(b, filepath.Join(s.Dir(), "lab/lab-eks-a-cluster.kubeconfig"), kubeconfig)
	path, err := labcluster.WriteKubeconfig(b.Context(), s.Lab)
	if err != nil {
		b.Fatal(err)
	}
	config, err := clientcmd.BuildConfigFromFlags("", path)
	if err != nil {
		b.Fatal(err)
	}
	config.Timeout = 3 * time.Second
	nodes := typedcorev1.NewForConfigOrDie(config).Nodes()

	begun := time.Now()
	s.powerOn()
	for ; time.Since(begun) < clusterLimit; time.Sleep(500 * time.Millisecond) {
		found, _ := nodes.Get(b.Context(), node, metav1.GetOptions{}) // Errors are the rule until it is up.
		for _, condition := range found.Status.Conditions {
			if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
				return time.Since(begun)
			}
		}
	}
	b.Fatal("the floor's node did not become Ready")
	return 0
}

// removeReporter keeps Ingot's own first-boot service from slowing the floor.
func removeReporter(b *testing.B, disk string) {
	partitions := regexp.MustCompile(`(?m)^ +\d+ +(\d+) `).FindAllStringSubmatch(mustRun(b, exec.Command("sgdisk", "--print", disk)), -1)
	rootSector, err := strconv.Atoi(partitions[len(partitions)-1][1])
	if err != nil {
		b.Fatal(err)
	}
	const link = "/etc/systemd/system/multi-user.target.wants/ingot-first-boot.service"
	root := fmt.Sprintf("%s?offset=%d", disk, rootSector*512)
	wantAll(b, mustRun(b, exec.Command("debugfs", "-R", "stat "+link, root)), "Type: symlink")
	mustRun(b, exec.Command("debugfs", "-w", "-R", "rm "+link, root))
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
