package consenttest

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/cluster/inplace"
	"github.com/ingot/ingot/internal/image/layer"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

const nextVersion = "v1.35.2"

// writeLayer writes one whose files hold only their names.
func (s *site) writeLayer(name, version string) {
	head, err := layer.ArchiveHead(layer.Manifest{FormatVersion: layer.FormatVersion, KubernetesVersion: version, Architecture: "x86_64"})
	s.must(err)
	plain := bytes.NewBuffer(head)
	archive := tar.NewWriter(plain)
	for _, member := range []string{"usr/bin/kubelet", layer.ImagesFolder + "registry.k8s.io/kube-apiserver:" + version, layer.ImagesFolder + "registry.k8s.io/kube-proxy:" + version} {
		s.must(archive.WriteHeader(&tar.Header{Name: member, Size: int64(len(member))}))
		_, err := archive.Write([]byte(member))
		s.must(err)
	}
	compressor, err := zstd.NewWriter(nil)
	s.must(errors.Join(err, archive.Close()))
	s.write(name, string(compressor.EncodeAll(plain.Bytes(), nil)))
}

func (s *site) wantJobs(m *machine, count int, texts ...string) {
	s.Helper()
	jobs := s.machines[0].cluster().changes(m.name).jobs
	if len(jobs) != count {
		s.Fatalf("%s has had %d jobs, want %d", m.name, len(jobs), count)
	}
	for _, text := range texts {
		if last := fmt.Sprint(jobs[count-1]); !strings.Contains(last, text) {
			s.Fatalf("the last job of %s lacks %q:\n%s", m.name, text, jobs[count-1]["plan.sh"])
		}
	}
}

// wantSettled checks that Cluster API finds these Machines up to date, and has made no other.
func (s *site) wantSettled(machines, version string) {
	s.Helper()
	server := s.serve()
	defer stop(server)
	s.awaitStatus(server, "True,")
	server.Await("Machines that are up to date", func() bool {
		got := s.runKubectl("", `get machines.cluster.x-k8s.io -o jsonpath={range.items[*]}{.spec.version},{.status.conditions[?(@.type=="UpToDate")].status};{end}`)
		owners := s.runKubectl("", `get kubeadmcontrolplanes,machinedeployments -o jsonpath={.items[*].status.conditions[?(@.type=="Paused")].status}`)
		return got == strings.Repeat(version+",True;", strings.Count(machines, "\n")) && owners == "False False"
	})
	if now := s.machineNames(); now != machines {
		s.Fatalf("the Machines are\n%s\nwant\n%s", now, machines)
	}
}

func (s *site) machineNames() string {
	return s.runKubectl("", "get machines.cluster.x-k8s.io -o name")
}

func TestSettingsAndTheVersionChangeInPlace(t *testing.T) {
	s := newSite(t, 3)
	controlPlane, worker := s.machines[0], s.machines[1]
	server := s.serve()
	s.createCluster(1)
	machines := s.machineNames()
	stop(server)
	running := controlPlane.cluster()

	// The images are gone, as they may be after years.
	s.must(os.Rename(filepath.Join(s.dir, "cp.img"), filepath.Join(s.dir, "away.img")))
	s.edit("cluster.yaml", "    count: 1\n    endpoint", "    certSans: [api.example.com]\n    count: 1\n    endpoint")
	s.edit("cluster.yaml", "  - name: pool\n", "  - name: pool\n    taints: [{key: slow, effect: PreferNoSchedule}]\n")
	s.edit("cluster.yaml", "hello]\n  users: [{name: ops", "hello]\n  users: [{name: other")
	s.edit("hardware.csv", s.gateway().String()+",type=worker", "192.0.2.53,type=worker")
	running.refuseChanges(worker.name, "the kubelet does not stay up")
	s.wantRefusal(s.upgrade(), "box1 could not be changed, and runs as it did", "the kubelet does not stay up")
	s.wantJobs(controlPlane, 1, "api.example.com")
	running.refuseChanges(worker.name, "")
	s.upgrade().Exit(0, "is as its file says")
	s.wantJobs(controlPlane, 1)
	s.wantJobs(worker, 2, "former-users/ops", "users/other", "\nname_servers=192.0.2.53")
	var node corev1.Node
	s.must(running.objects.Get(s.Context(), client.ObjectKey{Name: worker.name}, &node))
	if len(node.Spec.Taints) != 1 || node.Spec.Taints[0].Key != "slow" {
		t.Errorf("the worker has the taints %v", node.Spec.Taints)
	}

	s.edit("cluster.yaml", `"1.34"`, `"1.36"`)
	s.wantRefusal(s.upgrade(), "skips a version")
	s.edit("cluster.yaml", `"1.36"`, `"1.35"`)
	s.writeLayer("layer.tar.zst", nextVersion)
	s.upgrade("--kubernetes-layer", "layer.tar.zst").Exit(0, "from "+kubernetesVersion+" to "+nextVersion)
	s.wantJobs(controlPlane, 2, "is_first=true")
	s.wantJobs(worker, 3, "\nversion="+nextVersion)
	if got := running.changes(controlPlane.name).received; !slices.Contains(got, inplace.BackupPath) {
		t.Errorf("the control plane has got %v, and no backup", got)
	}
	if got, want := running.changes(worker.name).received, []string{"kubelet", "registry.k8s.io/kube-proxy:" + nextVersion}; !slices.Equal(got, want) {
		t.Errorf("the worker has got %v, want %v", got, want)
	}
	s.wantSettled(machines, nextVersion)
	s.wantTheNodesKey()
	s.wantUntouched()
	s.edit("cluster.yaml", `"1.35"`, `"1.34"`)
	s.wantRefusal(s.upgrade(), "cannot go back")

	// A later install gets the new layer on the old image.
	s.edit("cluster.yaml", `"1.34"`, `"1.35"`)
	s.edit("cluster.yaml", "    count: 1\n    machineGroupRef: {kind: TinkerbellMachineConfig, name: worker}", "    count: 2\n    machineGroupRef: {kind: TinkerbellMachineConfig, name: worker}")
	s.writeRows(s.machines[2])
	s.upgrade().Exit(0, "add Kubernetes")
	s.wantLosses("installed box2-a")
	s.wantJobs(s.machines[2], 0)
}

// wantTheNodesKey checks that further control plane nodes and backups would get the key that the Secrets are encrypted with.
func (s *site) wantTheNodesKey() {
	s.Helper()
	server := s.serve()
	defer stop(server)
	want := s.machines[0].cluster().files[clusterfile.EncryptionPath]
	got := s.runKubectl("", "get secret "+clusterName+`-encryption-key -o jsonpath={.data.encryption\.yaml}`)
	if !bytes.Contains(want, []byte("secretbox")) || got != base64.StdEncoding.EncodeToString(want) {
		s.Fatalf("the store has the key %q, and the node %q", got, want)
	}
	if config := s.runKubectl("", "get kubeadmcontrolplanes -o yaml"); !strings.Contains(config, clusterfile.EncryptionFlag) {
		s.Fatalf("the control plane would not use its key:\n%s", config)
	}
}

func TestALostStateIsRecoveredFromTheCluster(t *testing.T) {
	s := newSite(t, 3)
	s.createCluster(1)
	s.must(os.Rename(filepath.Join(s.dir, clusterName, clusterName+"-eks-a-cluster.kubeconfig"), filepath.Join(s.dir, "admin.kubeconfig")))
	for _, lost := range []string{clusterName, "cluster.yaml", "hardware.csv"} {
		s.must(os.RemoveAll(filepath.Join(s.dir, lost)))
	}
	s.wantRefusal(s.serving("recover cluster other --from admin.kubeconfig", nil), "leads to the cluster "+clusterName)
	s.serving("recover cluster demo --from admin.kubeconfig", nil).Exit(0)
	s.wantUntouched()
	s.wantRows("get hardware", "box0 Node demo control-plane", "box1 Node demo worker")
	s.wantTheNodesKey()

	s.must(os.Rename(filepath.Join(s.dir, clusterName, "cluster.yaml"), filepath.Join(s.dir, "cluster.yaml")))
	s.edit("cluster.yaml", "- count: 1", "- count: 2")
	s.writeRows(s.machines...)
	s.upgrade().Exit(0)
	s.wantLosses("installed box2-a")
	s.wantJobs(s.machines[0], 0)
	s.wantJobs(s.machines[1], 0)
	s.wantNodes(s.machines...)

	// The disks are known again too.
	s.delete("--wipe", "--yes").Exit(0)
	s.wantErased("wiped box0-a", "wiped box1-a", "wiped box2-a")
}
