package workflows

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// TestCompatibility has a site that knows the BMC kinds. No BMC controller runs
// there: each case ends its own Jobs.
func TestCompatibility(t *testing.T) {
	s := startSite(t, bmcv1.AddToScheme)
	for name, test := range map[string]func(*machine){
		"Tinkerbell's manifests through kubectl": testManifests,
		"workers by agentID and in any spelling": testWorkers,
		"a dead agent's action times out":        testDeadAgent,
		"a crash in an action":                   testCrashInAnAction,
		"a crash at each boot":                   testCrashAtEachBoot,
		"silence after an install is no crash":   testSilenceAfterAnInstall,
		"silence in a program is no crash":       testSilenceInAProgram,
		"silence after another Workflow":         testSilenceAfterAnotherWorkflow,
		"silence without a BMC":                  testSilenceWithoutABMC,
		"netboot":                                testNetboot,
		"netboot waits for allowPXE":             testNetbootWaits,
		"customboot":                             testCustomboot,
		"a failed Job":                           testFailedJob,
		"a deleted Job is not made again":        testDeletedJob,
		"people's manifests":                     testPeoplesManifests,
		"every field of the BMC kinds":           testBMCManifests,
		"isoboot mounts and boots the ISO":       testISOBoot,
		"a Workflow says what it waits for":      testDelays,
		"boot modes that cannot work":            testImpossibleBootModes,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(s.newMachine(t))
		})
	}
}

func (m *machine) expectStory(text string) {
	m.Helper()
	m.eventually(text, func() bool { return strings.Contains(strings.Join(m.story(), "\n"), text) })
}

func testManifests(m *machine) {
	const file = "testdata/tinkerbell.yaml"
	kubectl := func(args ...string) []byte { return m.kubectl("", append(args, "-n", "default")...) }
	kubectl("apply", "--validate=strict", "-f", file)
	m.name, m.mac = "full", []byte{2, 0, 0, 0, 0xcd, 1}
	status := m.await(tinkv1.WorkflowStatePending)

	// By now the engine has written the Hardware back through its Go type.
	type object struct{ Spec any }
	var stored struct{ Items []object }
	text, err := os.ReadFile(file)
	m.ok(errors.Join(err, json.Unmarshal(kubectl("get", "-f", file, "-o", "json"), &stored)))
	text = []byte(strings.Replace(string(text), "  - disableDhcp: true\n", "  - disableDhcp: true\n    netboot: {allowPXE: true}\n", 1))
	for i, document := range strings.Split(string(text), "\n---\n") {
		var applied object
		m.ok(yaml.Unmarshal([]byte(document), &applied))
		if diff := cmp.Diff(applied, stored.Items[i]); diff != "" {
			m.Errorf("object %d has changed:\n%s", i+1, diff)
		}
	}

	task := status.Tasks[0]
	write := task.Actions[1]
	if task.AgentID != m.mac.String() || !task.NeedsUserData || write.Pid != "host" || write.Environment["DEST_DISK"] != "/dev/nvme0n1p2" ||
		!strings.HasPrefix(write.Environment["CONTENTS"], "# 192.0.2.77/25\n") || !strings.Contains(task.Actions[0].Environment["IMG_URL"], "ubuntu_24_04") {
		m.Errorf("got the task %+v", task)
	}
	m.expectStory(`action "stream image": on-failure; bootOptions.custombootConfig without bootMode customboot; bootOptions.isoURL`)
	agent := m.boot()
	for _, action := range task.Actions {
		m.finish(agent, action.ID)
	}
	table := kubectl("get", "wf,hw,tpl", "full", "-o", "wide")
	if !regexp.MustCompile(`full +SUCCESS +os installation +reboot +02:00:00:00:cd:01 +full +successful`).Match(table) {
		m.Errorf("got the table\n%s", table)
	}
	m.expectConditions(tinkv1.AllowNetbootTrue, tinkv1.AllowNetbootFalse, tinkv1.FieldsIgnored)
}

func testWorkers(m *machine) {
	m.order(m.name, `tasks:
- {name: a, worker: late, actions: [{name: a, image: cexec}]}
- {name: b, worker: 02-00-00-00-EF-02, actions: [{name: a, image: cexec}]}
- {name: c, worker: "0200.0000.ef03", actions: [{name: a, image: cexec}]}
- {name: d, worker: "{{ .device_1 }}", actions: [{name: a, image: cexec}]}`)
	m.create(&tinkv1.Hardware{ObjectMeta: meta("late"), Spec: tinkv1.HardwareSpec{
		AgentID: "late", Interfaces: []tinkv1.Interface{{DHCP: &tinkv1.DHCP{MAC: "02:00:00:00:ef:01"}}},
	}})
	var got []string
	for _, task := range m.await(tinkv1.WorkflowStatePending).Tasks {
		got = append(got, task.AgentID)
	}
	if want := []string{"02:00:00:00:ef:01", "02:00:00:00:ef:02", "02:00:00:00:ef:03", m.mac.String()}; !slices.Equal(got, want) {
		m.Errorf("got the workers %q, want %q", got, want)
	}
}

func testDeadAgent(m *machine) {
	m.order(m.name, oneTask("cexec, timeout: 60"))
	agent := m.boot()
	m.begin(agent, "1.1")
	endsBy := func(engine *Engine, started, now time.Time) bool {
		var workflow tinkv1.Workflow
		m.ok(m.store.Get(m.ctx, client.ObjectKey{Namespace: "default", Name: m.name}, &workflow))
		workflow.Status.Tasks[0].Actions[0].ExecutionStart.Time = started
		m.ok(errOf(engine.reconciler.enforceTimeouts(m.ctx, &workflow, now)))
		return m.status().State == tinkv1.WorkflowStateTimeout
	}
	longAgo, restarted := time.Now().Add(-24*time.Hour), m.restarted(nil)
	if endsBy(restarted, longAgo, restarted.signs.started.Add(silentGrace+59*time.Second)) {
		m.Fatal("the time in which Ingot was stopped has counted")
	}
	older := m.restarted(nil)
	older.signs.started = longAgo
	_, agent = m.bootAndMove(older)
	m.begin(agent, "1.1")
	heard := time.Now()
	m.ok(agent.Progress(m.ctx, protocol.Progress{Done: 1}))
	if endsBy(older, longAgo, heard.Add(silentGrace)) {
		m.Fatal("an agent that sends progress was taken for dead")
	}
	if !endsBy(older, longAgo, time.Now().Add(silentGrace)) {
		m.Fatal("a silent agent's action goes on")
	}
	m.expectStory("action failed step1: its timeout of 60 s ran out")
}
