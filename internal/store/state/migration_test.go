package state

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	anywherev1 "github.com/ingot/ingot/api/anywhere/v1alpha1"
	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/journal"
	"github.com/ingot/ingot/internal/store/apiserver"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
}

// firstFormat returns the folder that the first release left after it had made the cluster demo of box0 and box1. Its keys are
// those of scripted machines. TestAClusterOfTheFirstReleaseIsShownGrownAndDeleted writes the archive, given -fixture.
func firstFormat(t *testing.T) string {
	dir := t.TempDir()
	run(t, "tar", "--no-same-owner", "-C", dir, "-xf", "testdata/format-1.tar.zst")
	return dir
}

// summary is what a user would miss, were it lost.
type summary struct {
	Machines, Secrets, Clusters []string
}

func summarize(t *testing.T, dir string) (s summary) {
	store, release, err := Open(t.Context(), dir)
	must(t, err)
	defer func() { must(t, release()) }()
	var (
		hardware  tinkv1.HardwareList
		secrets   corev1.SecretList
		clusters  anywherev1.ClusterList
		templates infrav1.TinkerbellMachineTemplateList
		made      clusterv1.ClusterList
	)
	for _, list := range []client.ObjectList{&hardware, &secrets, &clusters, &templates, &made} {
		must(t, store.List(t.Context(), list))
	}
	for _, h := range hardware.Items {
		for _, install := range h.Status.Installs {
			s.Machines = append(s.Machines, fmt.Sprint(h.Name, " ", h.Status.Phase, " ", install.Cluster, " ", install.Finished, " ", h.Spec.RowDigest != ""))
		}
	}
	for _, secret := range secrets.Items {
		if len(secret.Data[corev1.TLSPrivateKeyKey])+len(secret.Data["password"]) > 0 {
			s.Secrets = append(s.Secrets, secret.Name)
		}
	}
	for _, cluster := range clusters.Items {
		s.Clusters = append(s.Clusters, cluster.Name+" "+string(cluster.Spec.Raw))
	}
	for _, template := range templates.Items {
		if template.Spec.Origin.Settings["kubernetesVersion"] == "" {
			t.Errorf("%s has lost the digests of its settings, so its nodes would count as changed", template.Name)
		}
	}
	for key, value := range made.Items[0].Annotations {
		if strings.HasPrefix(key, "ingot/") {
			t.Errorf("the annotation %s=%s is left", key, value)
		}
	}
	return s
}

func TestAFolderOfTheFirstFormatOpensWhole(t *testing.T) {
	want := summary{
		Machines: []string{"box0 Node demo true true", "box1 Node demo true true"},
		Secrets:  []string{"bmc-box0-auth", "bmc-box1-auth", "demo-ca", "demo-etcd", "demo-proxy", "demo-sa"},
		Clusters: []string{`demo {"ingot":{"cni":"bridge","machines":["box0","box1"]}}`},
	}
	dir := firstFormat(t)
	// The first attempts are cut short, each a little later, and the next goes on from there.
	for limit := 100 * time.Millisecond; apiserver.NeedsMigration(dir); limit += limit / 2 {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		_, release, err := Start(ctx, apiserver.Options{Dir: dir, Log: zap.NewNop()})
		if err == nil {
			must(t, release())
		} else if ctx.Err() == nil {
			t.Fatal(err)
		}
		cancel()
	}
	if diff := cmp.Diff(want, summarize(t, dir)); diff != "" {
		t.Error(diff)
	}
	if entries, err := (Location{StateDir: dir}).Timeline(t.Context()); err != nil || len(journal.Latest(entries)) != 2 {
		t.Errorf("got the timelines %+v, %v; want those of two machines", entries, err)
	}
	run(t, "diff", "-r", "--exclude=*.lock", firstFormat(t), filepath.Join(dir, apiserver.OldFormatDir))
}
