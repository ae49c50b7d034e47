package consenttest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ingot/ingot/workflows/internal/sitetest"
)

const (
	// userPatience is how long the user looks at a command that says nothing, before Ctrl-C.
	// An order may leave a cluster that can never be finished, which is no fault here.
	userPatience = 40 * time.Second
	// settling is how long `ingot serve` gets to act on what it finds.
	settling = 4 * time.Second
)

// play is one random order: the user's side of a site, and the model that judges what comes of it.
type play struct {
	*site
	*model
	story strings.Builder

	// workers and user are in the cluster file, and the first rows of the machines in hardware.csv.
	workers, rows int
	user          string
	// deleted is set while the user would make the cluster anew, in place of upgrading it.
	deleted bool
	// server is nil unless `ingot serve` runs.
	server *sitetest.Run
	// restore puts back the last copy of the state, and export is what kubectl printed at that time.
	restore func()
	export  []unstructured.Unstructured
	// forget takes the model back to before there was a state.
	forget func()
	// workflows counts those that the user has written.
	workflows int
}

func newPlay(s *site) *play {
	return &play{site: s, model: newModel(), workers: 1, rows: 2, user: "ops"}
}

func (p *play) tell(format string, args ...any) { fmt.Fprintf(&p.story, format+"\n", args...) }

func (p *play) begin() {
	p.forget = p.remember()
	p.writeImage("../own.img", "the user's own")
	p.startServing()
	p.createCluster(p.workers)
	p.listed[p.machines[0].name], p.listed[p.machines[1].name] = true, true
	p.tell("create, with box0 and box1")
	p.takeCopies()
}

// judge fails the test for a loss that the model does not allow.
func (p *play) judge() {
	p.Helper()
	for _, e := range p.ledger.take() {
		p.tell("    %s", e)
		if err := p.model.judge(e); err != nil {
			p.Fatalf("%s: %v; the consents that stand are %+v", e, err, p.consents)
		}
	}
}

// command runs one of the commands that can erase. Only `wipe` takes a machine.
func (p *play) command(command string, m *machine, given answers, end ending) {
	p.rows = max(p.rows, 1+p.workers)
	p.writeClusterWith(p.workers, p.user)
	p.writeRows(p.machines[:p.rows]...)
	kept := p.keptNodes()
	if command == "upgrade" && p.deleted {
		command = "create"
	}
	if given.yes && given.typed {
		p.typed = clusterName + "\n"
		if m != nil {
			p.typed = m.name + "\n"
		}
		p.tell("agree at the prompt of")
	}
	flags := given.flags()
	var run *sitetest.Run
	switch patience := "--control-plane-wait-timeout=30s"; command {
	case "create":
		run = p.create(append(flags, patience)...)
	case "upgrade":
		run = p.upgrade(append(flags, patience)...)
	case "delete":
		run = p.delete(flags...)
	case "delete --wipe":
		run = p.delete(append(flags, "--wipe")...)
	case "wipe":
		run = p.wipe(m, flags...)
		flags = append(flags, m.name)
	}
	p.interrupt(run, end)
	p.tell("%s %v (%d workers, user %s): %v after %d lines",
		command, flags, p.workers, p.user, run.Cmd.ProcessState, strings.Count(run.Output(), "\n"))

	for i, other := range p.machines {
		if m == nil || m == other {
			p.agree(command, other.name, given, said(run), kept[other])
		}
		if i < p.rows && (command == "create" || command == "upgrade") {
			p.listed[other.name] = true
		}
	}
	p.judge()
	p.conclude(command, run)
}

// keptNodes returns the live nodes that are as the cluster file says, and that nobody has agreed to let go.
// A yes may take such a node out of a group that shrinks, but nothing calls for erasing it.
func (p *play) keptNodes() map[*machine]bool {
	kept := map[*machine]bool{}
	for _, m := range p.machines {
		os := m.system()
		mayGo := p.released[os] || p.has(m.name, func(c consent) bool { return c.command != "" })
		if os == nil || mayGo || !m.isNodeOf(m.cluster()) {
			continue
		}
		kept[m] = os.isControlPlane || strings.Contains(os.userData, "name: "+p.user+"\n")
	}
	return kept
}

// agree notes the consent that a command's flags give for a machine. A yes answers only what the command asked.
func (p *play) agree(command, machine string, given answers, asked string, kept bool) {
	if given.reimage == machine || given.bareReimage && p.refused[machine] {
		p.consents = append(p.consents, consent{machine: machine, command: command, erases: true, reimages: true})
	}
	if given.yes && strings.Contains(asked, machine) {
		erases := command == "delete --wipe" || command != "delete" && !kept
		p.consents = append(p.consents, consent{machine: machine, command: command, erases: erases})
	}
}

// conclude notes what a command's end means for later ones.
func (p *play) conclude(command string, run *sitetest.Run) {
	switch {
	case run.Wait() != 0:
		for _, m := range p.machines {
			p.refused[m.name] = p.refused[m.name] || strings.Contains(said(run), m.name)
		}
	case command == "wipe":
		// The command has used up its own consent, and those of other machines' wipes may stand.
	case command == "upgrade":
		p.finish("create", "upgrade")
	case command == "create":
		// It leaves an upgrade that was cut short as it finds it.
		p.finish("create", "delete")
		p.deleted = false
	default:
		p.deleted = true
		p.finish("create", "upgrade", "delete")
	}
}

// interrupt returns once the run has ended.
func (p *play) interrupt(run *sitetest.Run, end ending) {
	heard, lastNews := 0, time.Now()
	run.Await("the command's end", func() bool {
		if lines := strings.Count(run.Output(), "\n"); lines > heard {
			heard, lastNews = lines, time.Now()
		}
		return run.HasEnded() || end.signal != nil && heard >= end.lines || time.Since(lastNews) > userPatience
	})
	if end.signal == os.Kill {
		run.Kill()
	}
	stop(run)
}

func (p *play) startServing() store {
	if p.server == nil {
		p.server = p.serve()
		p.tell("serve")
	}
	return p.store()
}

// endServing lets the server act. Unless it is interrupted, it stays for the next commands to attach to.
func (p *play) endServing(end ending) {
	time.Sleep(settling)
	if end.signal != nil {
		p.stopServing(end.signal)
	}
}

func (p *play) stopServing(signal os.Signal) {
	if p.server != nil {
		p.server.Signal(signal)
		p.server.Wait()
		p.server = nil
		p.tell("%v to serve", signal)
		p.judge()
	}
}

// tempt restarts machines from the network, which carries out any order that has been left standing.
func (p *play) tempt(machines ...*machine) {
	p.startServing()
	for _, m := range machines {
		p.tell("netboot %s by hand", m.name)
		m.restartFromNetwork()
	}
	time.Sleep(netbootPatience + time.Second)
}

func (p *play) moveFolder() {
	p.stopServing(os.Interrupt)
	p.moveProject()
	p.tell("move the folder")
}

func (p *play) takeCopies() {
	p.export = p.startServing().export()
	p.stopServing(os.Interrupt)
	files, account, deleted := p.copyState(), p.remember(), p.deleted
	p.restore = func() {
		files()
		account()
		p.deleted = deleted
	}
	p.tell("export the objects, and copy the state")
}

func (p *play) putCopyBack() {
	p.stopServing(os.Interrupt)
	p.restore()
	p.tell("put the copy of the state back")
}

func (p *play) loseState() {
	p.stopServing(os.Kill)
	p.must(os.RemoveAll(filepath.Join(p.dir, clusterName)))
	p.forget()
	p.deleted = true
	p.tell("lose the state")
}
