package app

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/cluster"
)

const (
	// reportPatience is for one node.
	reportPatience = 5 * time.Minute
	reportsAtOnce  = 16
	// partMark starts the line that names each part of a node's report. The journal indents a message's further lines.
	partMark = "\n==== "
)

// reportScript leaves out what pods are given and what they print, but for the control plane's own, since either may be secret.
// sudo logs its commands, and cloud-init what the user's own have printed.
const reportScript = `part() {
	printf '\n==== %s\n' "$1"
	shift
	timeout 60 "$@" 2>&1 || true
}
part journal.txt sh -c 'journalctl --no-pager -o short-iso -n 20000 | grep -vE "^[^ ]+ [^ ]+ (sudo|cloud-init)\["'
part kernel.txt dmesg
part system.txt sh -c 'uptime; df -h -x overlay -x tmpfs; free -m; ip -brief address; ip route; systemctl --failed --no-pager'
part containers.txt sh -c 'crictl pods && crictl ps -a || ctr -n k8s.io containers list'
part control-plane.txt sh -c 'tail -v -n 300 /var/log/pods/kube-system_etcd-*/*/*.log /var/log/pods/kube-system_kube-*/*/*.log'
part change.txt cat /var/lib/ingot/change/log
`

// Reports returns what the store's clusters and their nodes tell of themselves, by file name. Whatever cannot be asked says why.
func (l Login) Reports(ctx context.Context, progress *ui.Progress) map[string]string {
	store, release, err := l.Open(ctx)
	if err != nil {
		return map[string]string{"problem.txt": err.Error()}
	}
	reports := &reports{files: map[string]string{}}
	states, err := readStates(ctx, store)
	var asking errgroup.Group
	asking.SetLimit(reportsAtOnce)
	for _, s := range states {
		bypassProxy(s.Endpoint())
		hasAPI := reports.addCluster(ctx, s)
		for _, n := range s.Where((*cluster.Node).Installed) {
			login, loginErr := l.login(ctx, store, s, n)
			asking.Go(func() error {
				ctx, cancel := context.WithTimeout(ctx, reportPatience)
				defer cancel()
				progress.Say("asking %s", n.Hardware.Name)
				text, err := "", errors.New("the cluster's API does not answer")
				if hasAPI {
					text, err = s.Workload.Shell.Ask(ctx, login.Name, reportScript)
					_ = s.Workload.Shell.Leave(ctx, login.Name) // The pod ends by itself within a day.
				}
				if err != nil && loginErr == nil {
					text, loginErr = login.Ask(ctx, reportScript)
				}
				if err != nil && loginErr != nil {
					progress.Say("warning: %s is left out: %v", login.Name, loginErr)
					text = partMark + "problem.txt\n" + errors.Join(err, loginErr).Error()
				}
				reports.addParts(path.Join(s.Name, "nodes", login.Name), text)
				return nil
			})
		}
	}
	if err := errors.Join(err, asking.Wait(), release()); err != nil {
		reports.add("problem.txt", err.Error())
	}
	return reports.files
}

type reports struct {
	mu    sync.Mutex
	files map[string]string
}

func (r *reports) add(name, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files[name] += text
}

func (r *reports) addParts(folder, text string) {
	for _, part := range strings.Split("\n"+text, partMark)[1:] {
		name, content, _ := strings.Cut(part, "\n")
		// A node must not choose where its file is unpacked.
		r.add(path.Join(folder, path.Join("/", name)), content)
	}
}

// addCluster takes the tables that kubectl shows, which hold no pod's settings. It tells whether the API has answered.
func (r *reports) addCluster(ctx context.Context, s *cluster.State) bool {
	if s.Workload == nil {
		return false
	}
	for _, resource := range []string{"nodes", "pods", "events", "persistentvolumeclaims"} {
		var table metav1.Table
		var text strings.Builder
		answer, err := s.Workload.Shell.CoreV1().RESTClient().Get().Resource(resource).
			SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").Param("includeObject", "None").DoRaw(ctx)
		if err == nil {
			err = json.Unmarshal(answer, &table)
		}
		if err == nil {
			err = printers.NewTablePrinter(printers.PrintOptions{Wide: true}).PrintObj(&table, &text)
		}
		if err != nil {
			r.add(path.Join(s.Name, "problem.txt"), err.Error())
			return false
		}
		r.add(path.Join(s.Name, resource+".txt"), text.String())
	}
	return true
}
