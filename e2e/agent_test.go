package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/u-root/u-root/pkg/cpio"

	"github.com/ingot/ingot/internal/installer/bootargs"
)

// scriptedAgent makes an agent's calls with curl, which pins the key that the boot script names.
type scriptedAgent struct {
	scripted
	params   bootargs.Params
	Workflow string
}

const agentToken = "a token of the agent's own making"

// enrolBy returns once the machine with that boot script has a workflow.
func (s scripted) enrolBy(scriptURL, mac string) *scriptedAgent {
	script := s.fetch(scriptURL)
	initrd := s.fetch(regexp.MustCompile(`http://\S+/nonce`).FindString(script))
	file := orFatal(cpio.Newc.Reader(strings.NewReader(initrd)).ReadRecord())(s.t)
	nonce := orFatal(io.ReadAll(io.NewSectionReader(file, 0, int64(file.FileSize))))(s.t)
	a := &scriptedAgent{scripted: s, params: orFatal(bootargs.Parse(script))(s.t)}
	for deadline := time.Now().Add(commandLimit); time.Now().Before(deadline); time.Sleep(250 * time.Millisecond) {
		a.call("enroll", map[string]any{"mac": mac, "nonce": string(nonce), "token": agentToken, "clock": time.Now()}, a)
		if a.Workflow != "" {
			return a
		}
	}
	s.t.Fatal("the agent got no workflow")
	return nil
}

func (s scripted) fetch(url string) string {
	s.t.Helper()
	return mustRun(s.t, s.on("curl", "-fsS", "--noproxy", "*", url))
}

func (a *scriptedAgent) call(route string, in map[string]any, out any) {
	a.t.Helper()
	cmd := a.on("curl", "-sS", "--fail-with-body", "--noproxy", "*", "--insecure", "--data-binary", "@-",
		"--pinnedpubkey", "sha256//"+base64.StdEncoding.EncodeToString(a.params.Fingerprint[:]),
		"-H", "Authorization: Bearer "+agentToken, "-H", "Ingot-Workflow: "+a.Workflow, "https://"+a.params.Server.String()+"/v1/"+route)
	cmd.Stdin = bytes.NewReader(orFatal(json.Marshal(in))(a.t))
	if err := json.Unmarshal([]byte(mustRun(a.t, cmd)), out); err != nil {
		a.t.Fatal(err)
	}
}

func (a *scriptedAgent) tell(route string, in map[string]any) {
	a.t.Helper()
	a.call(route, in, &struct{}{})
}

type scriptedAction struct{ ID, Name, Image string }

// next returns the zero action once the workflow has ended.
func (a *scriptedAgent) next() scriptedAction {
	var step struct{ Action scriptedAction }
	a.call("next", nil, &step)
	return step.Action
}

func (a *scriptedAgent) acknowledge(action scriptedAction) {
	a.tell("result", map[string]any{"actionID": action.ID})
}

// finish acknowledges each action that it is given, and returns their images.
// Like the real agent, it asks for nothing once it is to leave HookOS: its workflow may be gone by then.
func (a *scriptedAgent) finish() (given []string) {
	for action := a.next(); action.ID != ""; action = a.next() {
		given = append(given, action.Image)
		a.acknowledge(action)
		if action.Image == "reboot" || action.Image == "poweroff" {
			break
		}
	}
	return given
}

// writeImage asks for the running action's image, and writes it to a file with the agent's writer.
func (a *scriptedAgent) writeImage(want string) {
	a.t.Helper()
	var served struct{ URL string }
	a.call("image", nil, &served)
	disk := filepath.Join(a.t.TempDir(), "disk")
	a.run("env", "NO_PROXY=*", ingot, "image", "write", served.URL, disk)
	mustRun(a.t, exec.Command("cmp", "--ignore-initial", rootOffset, "--bytes", "64M", want, disk))
}

// wantSeed starts the next action, and checks that it gets Cluster API's bootstrap data.
func (a *scriptedAgent) wantSeed() {
	a.t.Helper()
	a.next()
	var seed struct{ UserData []byte }
	a.call("seed", nil, &seed)
	wantAll(a.t, string(seed.UserData), "kubeadm init")
}
