package workflows

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/machine/phase"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// notableSkew is the clock error from which the user is told of it.
const notableSkew = time.Minute

// openForAgent indexes open Workflows by the MAC of the machine whose turn it is.
const openForAgent = "openForAgent"

func agentOfOpen(object client.Object) []string {
	if workflow := object.(*tinkv1.Workflow); isOpen(workflow) {
		return []string{workflow.Status.AgentID}
	}
	return nil
}

// firstInLine returns the oldest of the cached Workflows that are open to a machine, or nil. It must not be changed.
func (st *store) firstInLine(ctx context.Context, mac string) (*tinkv1.Workflow, error) {
	var open tinkv1.WorkflowList
	err := st.client.List(ctx, &open, client.MatchingFields{openForAgent: mac}, client.UnsafeDisableDeepCopy)
	if err != nil || len(open.Items) == 0 {
		return nil, err
	}
	oldest := slices.MinFunc(open.Items, func(a, b tinkv1.Workflow) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return &oldest, nil
}

// Expects tells whether a Workflow waits for the machine with that MAC, or runs on it.
func (st *store) Expects(mac net.HardwareAddr) bool {
	// The cache fails only while the manager stops.
	first, _ := st.firstInLine(context.Background(), mac.String())
	return first != nil
}

type nothing struct{}

func (srv *agentServer) enroll(ctx context.Context, in protocol.Enrollment) (protocol.Assignment, error) {
	mac, err := net.ParseMAC(in.MAC)
	if err != nil || in.Token == "" {
		return protocol.Assignment{}, refusef("an enrolment needs a MAC address and a token")
	}
	workflow, err := srv.oldestOpenWorkflow(ctx, mac)
	if workflow == nil {
		if err == nil && srv.nonces.firstUse(mac, in.Nonce) {
			idle := timeline.Event{Stage: timeline.Agent, Kind: timeline.Idle, Detail: "HookOS is up, and waits for a Workflow"}
			srv.record(session{mac: mac, workflow: &tinkv1.Workflow{}}, idle)
		}
		return protocol.Assignment{Clock: time.Now()}, err
	}
	tokenDigest := digest(in.Token)
	if !srv.nonces.spend(mac, in.Nonce, string(workflow.UID)+tokenDigest) {
		return protocol.Assignment{}, errUnknownAgent
	}
	s := session{mac: mac, workflow: workflow}
	srv.announce(s)
	installs, err := srv.ledger.knownInstalls(ctx, s)
	if err != nil {
		return protocol.Assignment{}, err
	}
	if task, _ := current(&workflow.Status); task.TokenDigest != tokenDigest {
		if err := srv.storeBootPort(ctx, s, in.Port); err != nil {
			return protocol.Assignment{}, err
		}
		restartTask(&workflow.Status, tokenDigest)
		if err := srv.client.Status().Update(ctx, workflow); err != nil {
			return protocol.Assignment{}, err
		}
		srv.record(s, timeline.Event{Stage: timeline.Agent, Detail: "HookOS is up" + describeSkew(time.Since(in.Clock))})
	}
	return protocol.Assignment{Workflow: client.ObjectKeyFromObject(workflow).String(), Clock: time.Now(), Installs: installs}, nil
}

// storeBootPort has the installed OS use the port that has just been seen to work. port is empty for a machine that has one.
func (srv *agentServer) storeBootPort(ctx context.Context, s session, port string) error {
	mac, _ := net.ParseMAC(port)
	if mac == nil {
		return nil
	}
	hardware, err := srv.hardwareOfAgent(ctx, s)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	return phase.ChangeStatus(ctx, srv.client, hardware, func(status *tinkv1.HardwareStatus) { status.BootPort = mac.String() })
}

// announce says which disks the machine stands to lose, unless the phase controller has.
// An agent that waits in HookOS may find its Workflow before that controller does.
func (srv *agentServer) announce(s session) {
	tracker, tracks := srv.signs.next.(interface{ Expect(timeline.Event) })
	if hardware := srv.listedHardware(s); tracks && hardware.UID != "" {
		tracker.Expect(phase.Standing(hardware, s.workflow))
	}
}

// oldestOpenWorkflow returns the Workflow whose turn it is on the machine, or nil.
func (srv *agentServer) oldestOpenWorkflow(ctx context.Context, mac net.HardwareAddr) (*tinkv1.Workflow, error) {
	oldest, err := srv.firstInLine(ctx, mac.String())
	if oldest == nil {
		return nil, err
	}
	// The cache may still show a Workflow that has just ended.
	workflow := &tinkv1.Workflow{}
	if err := srv.live.Get(ctx, client.ObjectKeyFromObject(oldest), workflow); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	if task, _ := (session{mac: mac, workflow: workflow}).turn(); task == nil {
		return nil, nil
	}
	// The controller is about to take a held Workflow out of the way, and the agent asks again.
	if found, err := srv.ledger.findHold(ctx, srv.live, workflow); found != nil || err != nil {
		return nil, err
	}
	return workflow, nil
}

func describeSkew(behind time.Duration) string {
	switch {
	case behind > notableSkew:
		return fmt.Sprintf("; setting its clock, which is %s behind", duration.ShortHumanDuration(behind))
	case behind < -notableSkew:
		return fmt.Sprintf("; setting its clock, which is %s ahead", duration.ShortHumanDuration(behind.Abs()))
	}
	return ""
}

// turn returns the action that this agent is to run now, or nils.
func (s session) turn() (*tinkv1.Task, *tinkv1.Action) {
	task, action := current(&s.workflow.Status)
	if !isOpen(s.workflow) || task == nil || task.AgentID != s.mac.String() {
		return nil, nil
	}
	return task, action
}

// orderOf returns an action as its agent gets it, with what it inherits from its task.
func orderOf(task *tinkv1.Task, action *tinkv1.Action) protocol.Action {
	environment := map[string]string{}
	maps.Copy(environment, task.Environment)
	maps.Copy(environment, action.Environment)
	return protocol.Action{
		ID: action.ID, Name: action.Name, Image: action.Image, Timeout: time.Duration(action.Timeout) * time.Second,
		Environment: environment, Command: action.Command, Volumes: slices.Concat(task.Volumes, action.Volumes), Pid: action.Pid,
	}
}

func (srv *agentServer) next(ctx context.Context, s session, _ nothing) (protocol.Step, error) {
	task, action := s.turn()
	if action == nil {
		return protocol.Step{Ended: !isOpen(s.workflow) && !isDisabled(s.workflow)}, nil
	}
	if srv.awaitsUserData(s) {
		srv.record(s, timeline.Event{Stage: timeline.Action, Kind: timeline.Progress, Detail: waitToJoin})
		return protocol.Step{}, nil
	}
	if found, err := srv.ledger.findHold(ctx, srv.live, s.workflow); found != nil || err != nil {
		return protocol.Step{}, err
	}
	order, err := s.reveal(task, action)
	if err != nil {
		event := timeline.Event{Stage: timeline.Action, Kind: timeline.Failed, Detail: action.Name + ": " + err.Error()}
		endAction(&s.workflow.Status, tinkv1.WorkflowStateFailed, err.Error(), time.Now())
		return protocol.Step{Ended: true}, srv.storeAndTell(ctx, s.workflow, event)
	}
	step := protocol.Step{Action: &order}
	order.Finishes, order.Last = finishes(task, action), isLast(task, action)
	hardware, err := srv.hardwareOfAgent(ctx, s)
	if client.IgnoreNotFound(err) != nil {
		return protocol.Step{}, err
	}
	reimage := err == nil && s.workflow.Annotations[tinkv1.ReimageAnnotation] == string(hardware.UID)
	ready := func(order *protocol.Action) {
		order.Install = s.installID(task)
		if reimage {
			order.Environment["REIMAGE"] = "true"
		}
		withholdCredentials(order)
		s.recallDisks(hardware, order)
	}
	ready(&order)
	// A wipe, or a Workflow of the user's own, may find a former node's user data.
	if owner := metav1.GetControllerOf(s.workflow); owner != nil && owner.Kind == "TinkerbellMachine" {
		orderNodeProgram(&order, hardware)
	}
	if order.WritesImage() {
		order.Later = laterActions(task, action)
	}
	for i := range order.Later {
		ready(&order.Later[i])
	}
	if action.State == tinkv1.WorkflowStatePending {
		if err := srv.ledger.rememberProgramInstall(ctx, s, task); err != nil {
			return protocol.Step{}, err
		}
		startAction(&s.workflow.Status, time.Now())
		if err := srv.client.Status().Update(ctx, s.workflow); err != nil {
			return protocol.Step{}, err
		}
		srv.record(s, timeline.Event{Stage: timeline.Action, Detail: step.Action.Name, Begins: true})
	}
	return step, nil
}

func (srv *agentServer) image(ctx context.Context, s session, in protocol.ImageRequest) (protocol.Image, error) {
	action, err := s.running(protocol.ActionImage, protocol.ActionOCIImage)
	if err != nil {
		return protocol.Image{}, err
	}
	image, err := srv.supplier.image(ctx, s, action, in)
	if err == nil && !in.Announces {
		err = srv.ledger.rememberDisk(ctx, s, action.Environment[destDisk], in.Disk)
	}
	return image, err
}

// writing records the install no earlier, since a wipe erases every disk that has a record.
func (srv *agentServer) writing(ctx context.Context, s session, in protocol.Writing) (nothing, error) {
	action, err := s.running(protocol.ActionImage, protocol.ActionOCIImage)
	if err != nil {
		return nothing{}, err
	}
	names := disk.Names(action.Environment[destDisk])
	if in.Member >= uint(len(names)) {
		return nothing{}, refusef("the action has no disk %d", in.Member)
	}
	return nothing{}, srv.ledger.rememberDisk(ctx, s, names[in.Member], in.Disk)
}

func (srv *agentServer) progress(_ context.Context, s session, in protocol.Progress) (nothing, error) {
	_, action := s.turn()
	if action == nil {
		return nothing{}, refusef("no action of this machine is running")
	}
	event := timeline.Event{Stage: timeline.Action, Detail: in.Message}
	if in.Message == "" {
		event = timeline.Event{Stage: timeline.Action, Kind: timeline.Progress, Detail: action.Name, Done: in.Done, Total: in.Total}
	}
	srv.record(s, event)
	return nothing{}, nil
}

// running returns the running action, if it is one of these built-in ones. An
// agent gets an image or a seed only at the step that needs it.
func (s session) running(builtins ...string) (protocol.Action, error) {
	if task, action := s.turn(); action != nil && action.State == tinkv1.WorkflowStateRunning {
		if slices.Contains(builtins, orderOf(task, action).Builtin()) {
			return s.reveal(task, action)
		}
	}
	return protocol.Action{}, refusef("no %s action of this machine is running", builtins[0])
}
