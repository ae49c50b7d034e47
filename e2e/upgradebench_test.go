//go:build e2e

package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ingot/ingot/internal/image/layer"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

// byHand is upstream's procedure with no drain, since the pods of an only node have nowhere to go.
const byHand = `set -eu
cd /var/tmp
for image in $(find .IMAGES -type f); do ctr -n k8s.io images import "$image" >/dev/null; done
install usr/bin/kubeadm /usr/bin/
kubeadm upgrade apply "$(kubeadm version -o short)" --yes --patches /etc/kubernetes/patches --skip-phases=addon/coredns \
	--ignore-preflight-errors=CreateJob,CoreDNSUnsupportedPlugins,CoreDNSMigration
install usr/bin/kubelet usr/bin/kubectl /usr/bin/
systemctl restart kubelet
`

// BenchmarkUpgradeDowntime takes two equal clusters of one node from 1.33 to 1.34: one by hand, and one by Ingot.
func BenchmarkUpgradeDowntime(b *testing.B) {
	handAPI, handPage := timeOutages(b, func(s site) {
		file := orFatal(os.ReadFile(filepath.Join(s.Dir(), labcluster.ClusterFile)))(b)
		archive := regexp.MustCompile(`kubernetesLayers:\s+- "(.*)"`).FindSubmatch(file)[1]
		const send = `zstd -dc "$1" | "$0" ssh node-1 --ssh-key ssh-key -- tar -C /var/tmp -xf - usr/bin/kubeadm usr/bin/kubelet usr/bin/kubectl "$2"`
		mustRun(b, s.command("sh", "-ec", send, ingot, string(archive), layer.ImagesFolder))
		mustRun(b, s.asRoot("192.0.2.11", strings.Replace(byHand, ".IMAGES", layer.ImagesFolder, 1)))
	})
	api, page := timeOutages(b, func(s site) {
		s.edit(labcluster.ClusterFile, `"1.33"`, `"1.34"`)
		s.upgrade(0)
	})
	fmt.Printf("\nseconds down   by Ingot  by hand\nthe API        %8.0f %8.0f\na served page  %8.0f %8.0f\n",
		api.Seconds(), handAPI.Seconds(), page.Seconds(), handPage.Seconds())
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(api.Seconds()/handAPI.Seconds(), "x-by-hand")
}

func timeOutages(b *testing.B, upgrade func(site)) (api, page time.Duration) {
	s := labUp(b, "--kubernetes-version", "1.33")
	defer s.powerOff()
	s.apply("web.yaml")
	s.awaitKubectl("created", "create", "service", "nodeport", "web", "--tcp=80", "--node-port=30080")
	eventually(b, bootLimit, " sees ", func() *exec.Cmd { return s.command("curl", "-sm", "9", "http://192.0.2.11:30080/cgi-bin/who") })

	ctx, stop := context.WithCancel(b.Context())
	var watchers sync.WaitGroup
	watchers.Go(func() { api = s.timeDown(ctx, "https", "192.0.2.100:6443", "/readyz") })
	watchers.Go(func() { page = s.timeDown(ctx, "http", "192.0.2.11:30080", "/cgi-bin/who") })
	defer watchers.Wait()
	defer stop()
	upgrade(s)
	s.awaitKubectl(" v1.34.", "get", "nodes")
	s.awaitKubectl("daemon set \"kube-proxy\" successfully", "rollout", "status", "-n", "kube-system", "daemonset/kube-proxy")
	return api, page
}

// timeDown asks once a second until ctx ends, and adds up the turns in which no good answer came within five.
// It prints each outage, which tells a restart from a node that is merely busy.
func (s site) timeDown(ctx context.Context, scheme, address, path string) (down time.Duration) {
	local, err := s.Forward(ctx, netip.MustParseAddrPort(address))
	if err != nil {
		s.t.Error(err)
		return 0
	}
	asker := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	first, outage := time.Now(), time.Duration(0)
	for ctx.Err() == nil {
		begun := time.Now()
		response, err := asker.Get(scheme + "://" + local.String() + path)
		if err == nil {
			_, err = io.Copy(io.Discard, response.Body)
			response.Body.Close()
		}
		time.Sleep(time.Second)
		if err != nil || response.StatusCode != http.StatusOK {
			down += time.Since(begun)
			outage += time.Since(begun)
		} else if outage > 0 {
			fmt.Printf("%s was down for %.0f s, until %.0f s into the upgrade\n", path, outage.Seconds(), begun.Sub(first).Seconds())
			outage = 0
		}
	}
	return down
}
