package workflows

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

var netbootOptions = tinkv1.BootOptions{ToggleAllowNetboot: true, BootMode: tinkv1.BootModeNetboot}

func (m *machine) changeHardware(edit func(*tinkv1.HardwareSpec)) {
	var hardware tinkv1.Hardware
	m.ok(m.store.Get(m.ctx, client.ObjectKey{Namespace: "default", Name: m.name}, &hardware))
	edit(&hardware.Spec)
	m.ok(m.store.Update(m.ctx, &hardware))
}

func (m *machine) orderBoot(name string, options tinkv1.BootOptions) {
	m.create(&tinkv1.Template{ObjectMeta: meta(name), Spec: tinkv1.TemplateSpec{Data: new(oneTask("cexec"))}})
	m.create(&tinkv1.Workflow{ObjectMeta: meta(name), Spec: tinkv1.WorkflowSpec{
		TemplateRef: name, HardwareRef: m.name, HardwareMap: map[string]string{"device_1": m.mac.String()}, BootOptions: options,
	}})
}

func (m *machine) orderWithBMC(options tinkv1.BootOptions) {
	m.changeHardware(func(spec *tinkv1.HardwareSpec) {
		spec.BMCRef, spec.Interfaces[0].DHCP.UEFI = &corev1.TypedLocalObjectReference{Kind: "Machine", Name: "bmc-" + m.name}, true
	})
	m.orderBoot(m.name, options)
}

// followedJob returns a Job once the Workflow has noted it.
func (m *machine) followedJob(prefix string) *bmcv1.Job {
	m.eventually("the Job "+prefix, func() bool { return m.status().BootOptions.Jobs[prefix+m.name].UID != "" })
	job := &bmcv1.Job{}
	m.ok(m.store.Get(m.ctx, client.ObjectKey{Namespace: "default", Name: prefix + m.name}, job))
	return job
}

func (m *machine) endJob(job *bmcv1.Job, outcome bmcv1.ConditionType, message string) {
	job.Status.Conditions.Set(bmcv1.Condition{Type: outcome, Status: metav1.ConditionTrue, Message: message})
	m.ok(m.store.Status().Update(m.ctx, job))
}

func (m *machine) expectNoJob(name string) {
	m.Helper()
	if err := m.store.Get(m.ctx, client.ObjectKey{Namespace: "default", Name: name}, &bmcv1.Job{}); !apierrors.IsNotFound(err) {
		m.Errorf("looking for the Job %s: got %v, want none", name, err)
	}
}

func (m *machine) expectConditions(kinds ...string) {
	m.Helper()
	status := m.status()
	for _, kind := range kinds {
		if condition := status.Condition(kind); condition == nil || condition.Status != metav1.ConditionTrue {
			m.Errorf("%s does not hold in %+v", kind, status.Conditions)
		}
	}
}

func testNetboot(m *machine) {
	left := &bmcv1.Job{ObjectMeta: meta("netboot-" + m.name), Spec: bmcv1.JobSpec{Tasks: []bmcv1.Action{{PowerAction: new(bmcv1.PowerOn)}}}}
	m.create(left)
	m.endJob(left, bmcv1.Completed, "")
	m.orderWithBMC(netbootOptions)
	job := m.followedJob("netboot-")
	tasks, err := json.Marshal(job.Spec.Tasks)
	m.ok(err)
	const want = `[{"powerAction":"off"},{"bootDevice":{"device":"pxe","efiBoot":true}},{"powerAction":"on"}]`
	if string(tasks) != want || job.Spec.MachineRef.Name != "bmc-"+m.name || !m.allowsPXE() || m.status().State != tinkv1.WorkflowStatePreparing {
		m.Fatalf("got %s for %v, allowPXE %t, state %s", tasks, job.Spec.MachineRef, m.allowsPXE(), m.status().State)
	}
	m.expectConditions(tinkv1.AllowNetbootTrue, tinkv1.BootJobSetupComplete, tinkv1.BootJobRunning)
	m.endJob(job, bmcv1.Completed, "")
	m.await(tinkv1.WorkflowStatePending)

	// As if Ingot had stopped before it noted anything of the Job.
	workflow := &tinkv1.Workflow{ObjectMeta: meta(m.name)}
	m.ok(m.store.Get(m.ctx, client.ObjectKeyFromObject(workflow), workflow))
	workflow.Status.State, workflow.Status.BootOptions.Jobs[job.Name] = tinkv1.WorkflowStatePreparing, tinkv1.JobStatus{}
	m.ok(m.store.Status().Update(m.ctx, workflow))
	if again := m.followedJob("netboot-"); again.UID != job.UID {
		m.Error("the finished Job was made again")
	}
	m.finish(m.boot(), "1.1")
	m.await(tinkv1.WorkflowStateSuccess)
	m.expectConditions(tinkv1.BootJobComplete, tinkv1.AllowNetbootFalse)
}

func testNetbootWaits(m *machine) {
	m.orderWithBMC(tinkv1.BootOptions{BootMode: tinkv1.BootModeNetboot})
	m.expectStory("may not netboot, so its power is left alone")
	m.expectNoJob("netboot-" + m.name)
	m.changeHardware(func(spec *tinkv1.HardwareSpec) { spec.Interfaces[0].Netboot = &tinkv1.Netboot{AllowPXE: new(true)} })
	m.followedJob("netboot-")
	if condition := m.status().Condition(tinkv1.BootJobSetupFailed); condition != nil {
		m.Errorf("still has %+v", condition)
	}
}

func testCustomboot(m *machine) {
	m.orderWithBMC(tinkv1.BootOptions{ToggleAllowNetboot: true, BootMode: tinkv1.BootModeCustomboot, CustombootConfig: tinkv1.CustombootConfig{
		PreparingActions: []bmcv1.Action{{PowerAction: new(bmcv1.PowerCycle)}},
		PostActions:      []bmcv1.Action{{PowerAction: new(bmcv1.PowerSoftOff)}},
	}})
	m.endJob(m.followedJob("customboot-preparing-"), bmcv1.Completed, "")
	agent := m.boot()
	m.expectNoJob("customboot-post-" + m.name)
	m.finish(agent, "1.1")
	post := m.followedJob("customboot-post-")
	if *post.Spec.Tasks[0].PowerAction != bmcv1.PowerSoftOff || m.allowsPXE() || m.status().State != tinkv1.WorkflowStatePost {
		m.Errorf("got %+v, allowPXE %t, state %s", post.Spec, m.allowsPXE(), m.status().State)
	}
	m.endJob(post, bmcv1.Completed, "")
	m.await(tinkv1.WorkflowStateSuccess)
}

func testFailedJob(m *machine) {
	m.orderWithBMC(netbootOptions)
	m.endJob(m.followedJob("netboot-"), bmcv1.Failed, "wrong password")
	status := m.await(tinkv1.WorkflowStateFailed)
	if !strings.Contains(status.Condition(tinkv1.BootJobFailed).Message, "wrong password") || !strings.Contains(status.Tasks[0].Actions[0].Message, "wrong password") {
		m.Errorf("got %+v", status)
	}
	m.expectStory("power failed Job netboot-" + m.name + ": wrong password")
}

func testDeletedJob(m *machine) {
	m.orderWithBMC(netbootOptions)
	m.ok(m.store.Delete(m.ctx, m.followedJob("netboot-")))
	m.expectStory("was deleted")
	workflow := m.workflow()
	m.eventually("the controller's last step", func() bool { return m.settled(workflow) != nil && len(workflow.Annotations) > 0 })
	m.expectNoJob("netboot-" + m.name)
}

func testImpossibleBootModes(m *machine) {
	for mode, want := range map[tinkv1.BootMode]string{tinkv1.BootModeIsoboot: "isoboot needs a BMC", tinkv1.BootModeNetboot: "netboot needs a BMC"} {
		m.orderBoot(m.name+"-"+string(mode), tinkv1.BootOptions{ToggleAllowNetboot: true, BootMode: mode})
		m.expectStory(want)
	}
	if m.allowsPXE() {
		m.Error("netboot is on for a Workflow that cannot run")
	}
}

func testISOBoot(m *machine) {
	const address = "http://192.0.2.1/hook.iso"
	m.orderWithBMC(tinkv1.BootOptions{ToggleAllowNetboot: true, BootMode: tinkv1.BootModeIsoboot, ISOURL: address})
	job := m.followedJob("iso-mount-")
	if tasks := job.Spec.Tasks; len(tasks) != 4 || tasks[1].VirtualMediaAction.MediaURL != address || tasks[2].BootDevice.Device != bmcv1.CDROM {
		m.Errorf("got %+v, want it to mount %s and boot that", tasks, address)
	}
	// No CD is recorded in this Machine, as after the end of a command.
	m.ok(client.IgnoreAlreadyExists(m.store.Create(m.ctx, &bmcv1.Machine{
		ObjectMeta: meta(job.Spec.MachineRef.Name), Spec: bmcv1.MachineSpec{Connection: bmcv1.Connection{Host: "192.0.2.201"}},
	})))
	m.endJob(job, bmcv1.Completed, "")
	m.expectStory("its virtual CD was taken out")
	m.followedJob("retry1-iso-mount-")
}
