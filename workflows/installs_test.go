package workflows

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

var installSteps = oneTask("image2disk", "nocloud-seed", "commit-partitions", "reboot")

// bootKnowing also returns the installs that the server says it has seen finish.
func (m *machine) bootKnowing() (*protocol.Client, []string) {
	agent, nonce := m.newClient(), m.engine.IssueNonce(m.mac)
	m.ok(m.enroll(agent, nonce))
	assignment, err := agent.Enroll(m.ctx, m.mac, nonce)
	m.ok(err)
	return agent, assignment.Installs
}

func (m *machine) nextAction(agent *protocol.Client) protocol.Action {
	step, err := agent.Next(m.ctx)
	m.ok(err)
	return *step.Action
}

func testKnownInstalls(m *machine) {
	m.order(m.name, installSteps)
	agent := m.boot()
	m.finish(agent, "1.1")
	if seed := m.nextAction(agent); seed.Finishes || seed.Environment["REIMAGE"] != "" {
		m.Errorf("got %+v, with a commit to come and no leave to erase", seed)
	}
	m.finish(agent, "1.2")
	agent, known := m.bootKnowing()
	if len(known) > 0 {
		m.Errorf("an unfinished install is known: %q", known)
	}
	m.finish(agent, "1.1")
	m.finish(agent, "1.2")
	commit := m.nextAction(agent)
	m.finish(agent, "1.3")
	m.finish(agent, "1.4")

	m.ok(m.store.Delete(m.ctx, &tinkv1.Workflow{ObjectMeta: meta(m.name)}))
	m.createWorkflow(m.name)
	agent, known = m.bootKnowing()
	again := m.nextAction(agent)
	if !commit.Finishes || !slices.Equal(known, []string{commit.Install}) || again.Install == commit.Install {
		m.Errorf("after %+v the server knows %q, and orders %+v", commit, known, again)
	}
}

func testDiskAsProof(m *machine) {
	m.order(m.name, installSteps)
	agent := m.boot()
	m.begin(agent, "1.1")
	for range 2 {
		m.ok(agent.Result(m.ctx, protocol.Result{ActionID: "1.1", AlreadyInstalled: true}))
	}
	if state := m.status().State; state != tinkv1.WorkflowStateSuccess || m.allowsPXE() {
		m.Errorf("got the state %s, and allowPXE %t", state, m.allowsPXE())
	}
}

func testBootAsProof(m *machine) {
	m.order(m.name, oneTask("nocloud-seed", "commit-partitions", "reboot"))
	agent := m.boot()
	reporter := m.reporter(agent)
	m.finish(agent, "1.1")
	m.begin(agent, "1.2")
	m.ok(reporter.FirstBoot(m.ctx, protocol.FirstBoot{}))
	if state := m.status().State; state != tinkv1.WorkflowStateSuccess {
		m.Errorf("got the state %s", state)
	}
	m.eventually("the end of netbooting", func() bool { return !m.allowsPXE() })
}

const (
	oldDrive = "/dev/disk/by-id/ata-Samsung_SSD_S62A01"
	newDrive = "/dev/disk/by-id/ata-Samsung_SSD_S62A02"
	writeSDA = "image2disk, environment: {IMG_URL: a, DEST_DISK: /dev/sda}"
)

func (m *machine) hardware() *tinkv1.Hardware {
	hardware := &tinkv1.Hardware{}
	m.ok(m.store.Get(m.ctx, client.ObjectKey{Namespace: "default", Name: m.name}, hardware))
	return hardware
}

func (m *machine) patch(object client.Object, patch string) {
	m.Helper()
	m.ok(m.store.Patch(m.ctx, object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

// reorder replaces the machine's Workflow with one of the cluster, which may be "", and boots its agent.
func (m *machine) reorder(cluster, template string) *protocol.Client {
	for _, object := range []client.Object{&tinkv1.Workflow{ObjectMeta: meta(m.name)}, &tinkv1.Template{ObjectMeta: meta(m.name)}} {
		m.ok(client.IgnoreNotFound(m.store.Delete(m.ctx, object)))
	}
	m.order(m.name, template)
	m.patch(&tinkv1.Workflow{ObjectMeta: meta(m.name)}, `{"metadata": {"labels": {"`+clusterv1.ClusterNameLabel+`": "`+cluster+`"}}}`)
	return m.boot()
}

// writeImage does the first action of the agent's task, as far as its first write.
func (m *machine) writeImage(agent *protocol.Client, drive string) protocol.Action {
	action := m.nextAction(agent)
	m.ok(errOf(agent.Image(m.ctx, protocol.ImageRequest{Disk: drive})))
	return action
}

func (m *machine) wantInstalls(when string, want ...tinkv1.Install) {
	m.Helper()
	if got := m.hardware().Status.Installs; !slices.Equal(got, want) {
		m.Errorf("%s: got the installs %+v, want %+v", when, got, want)
	}
}

func testInstallRecords(m *machine) {
	install := func(cluster, drive string, before ...tinkv1.Install) tinkv1.Install {
		agent := m.reorder(cluster, oneTask(writeSDA, "commit-partitions"))
		record := tinkv1.Install{ID: m.writeImage(agent, drive).Install, Cluster: cluster, Device: "/dev/sda", Drive: drive}
		m.wantInstalls("before the first write", append(before, record)...)
		m.finish(agent, "1.1")
		m.finish(agent, "1.2")
		record.Finished = true
		return record
	}
	first := install("red", oldDrive)
	m.wantInstalls("after an install", first)
	second := install("green", oldDrive, first)
	m.wantInstalls("after another on that drive", second)
	third := install("", newDrive, second)
	m.wantInstalls("after one on a new drive of that name", second, third)

	agent := m.reorder("", oneTask("wipe-disk, environment: {DEST_DISK: /dev/sda}"))
	m.begin(agent, "1.1")
	m.wantInstalls("during a wipe", second, third)
	m.finish(agent, "1.1")
	m.wantInstalls("after a wipe by name", second)
	agent = m.reorder("", oneTask("wipe-disk, environment: {DEST_DISK: auto, INSTALLED_BY: "+string(second.Workflow())+"}"))
	m.finish(agent, "1.1")
	m.wantInstalls("after a wipe by Workflow")
}

func testInstallByContainers(m *machine) {
	agent := m.reorder("red", oneTask("alpine, environment: {DEST_DISK: /dev/sda}", "reboot"))
	record := tinkv1.Install{ID: m.nextAction(agent).Install, Cluster: "red", Device: "/dev/sda"}
	m.wantInstalls("at the start", record)
	m.finish(agent, "1.1")
	record.Finished = true
	m.wantInstalls("at the end", record)
	m.finish(m.reorder("", oneTask("alpine")), "1.1")
	m.wantInstalls("after a user's container", record)
}

func testReimageNamesItsMachine(m *machine) {
	agent := m.reorder("", installSteps)
	other := m.newMachine(m.T)
	for value, want := range map[types.UID]string{"true": "", "": "", other.hardware().UID: "", m.hardware().UID: "true"} {
		m.patch(&tinkv1.Workflow{ObjectMeta: meta(m.name)}, `{"metadata": {"annotations": {"ingot/reimage": "`+string(value)+`"}}}`)
		if got := m.nextAction(agent).Environment["REIMAGE"]; got != want {
			m.Errorf("with the annotation %q, REIMAGE is %q, want %q", value, got, want)
		}
	}
	m.ok(agent.Result(m.ctx, protocol.Result{ActionID: "1.1", Failed: true, Refused: true, Message: "it holds a node"}))
	if got := m.status().Condition(tinkv1.DiskRefused); got == nil || got.Status != "True" || got.Message != "it holds a node" {
		m.Errorf("after a refusal, got the condition %+v", got)
	}
}

func testCopiedInstalls(m *machine) {
	m.patch(m.hardware(), `{"metadata": {"annotations": {"ingot/installs": "uid/1", "ingot/erased-disk": "/dev/sda=`+oldDrive+`"}}}`)
	m.order(m.name, oneTask(writeSDA))
	agent, known := m.bootKnowing()
	if action := m.nextAction(agent); len(known) > 0 || action.Environment[destDisk] != "/dev/sda" || len(action.ErasedDisks) > 0 {
		m.Errorf("the server vouches for %q, and orders %+v", known, action)
	}
}
