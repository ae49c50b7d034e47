package crashtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/ingot/ingot/workflows/internal/protocol"
	"github.com/ingot/ingot/workflows/internal/sitetest"
)

const columns = "hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk"

// machine stands in for iPXE and the agent. It speaks through the agent's own client.
type machine struct {
	sitetest.NIC
	name string
	// kernelTime is the wait between the nonce and the enrolment.
	kernelTime time.Duration

	// What the machine has been given, and how often a nonce of its was lost.
	scripts, credentials []string
	reboots              int
}

func newMachine(i int) *machine {
	return &machine{
		name: fmt.Sprint("node-", i),
		NIC: sitetest.NIC{
			MAC:     net.HardwareAddr{2, 0, 0, 0, byte(i >> 8), byte(i)},
			Address: netip.AddrFrom4([4]byte{10, 1, byte(1 + i/250), byte(1 + i%250)}),
		},
	}
}

func (m *machine) row() string {
	return fmt.Sprintf("%s,%s,%s,255.255.0.0,10.1.0.1,10.1.0.1,name=%[1]s,/dev/sda", m.name, m.MAC, m.Address)
}

// boot returns once the machine has a Workflow. Like the agent, it netboots again if its nonce is refused.
func (m *machine) boot(ctx context.Context) (*protocol.Client, error) {
	for ; ; m.reboots++ {
		var boot sitetest.Boot
		if err := sitetest.Persist(ctx, func() (err error) {
			boot, err = m.Netboot(ctx, adminAddress)
			return err
		}); err != nil {
			return nil, err
		}
		params, nonce := boot.Params, boot.Nonce
		m.scripts = append(m.scripts, boot.Script)
		time.Sleep(m.kernelTime)
		credential := protocol.Credential{Server: params.Server, Fingerprint: params.Fingerprint, Token: rand.Text()}
		m.credentials = append(m.credentials, nonce, credential.Token)
		agent := credential.Client()
		assignment, err := agent.Enroll(ctx, params.MAC, nonce)
		for err == nil && assignment.Workflow == "" {
			time.Sleep(200 * time.Millisecond)
			assignment, err = agent.Enroll(ctx, params.MAC, nonce)
		}
		if !errors.Is(err, protocol.ErrRejected) {
			return agent, err
		}
	}
}

// performer does an action. Its error is the action's failure.
type performer func(*protocol.Client, protocol.Action) error

// work boots, runs one Workflow, and returns the ids of the actions that it ran.
func (m *machine) work(ctx context.Context, perform performer) (ran []string, err error) {
	agent, err := m.boot(ctx)
	for left := false; err == nil && !left; {
		var step protocol.Step
		if step, err = agent.Next(ctx); err != nil || step.Action == nil {
			break
		}
		ran = append(ran, step.Action.ID)
		result := protocol.Result{ActionID: step.Action.ID}
		if failure := perform(agent, *step.Action); failure != nil {
			result.Failed, result.Message = true, failure.Error()
		}
		left, err = step.Action.Leaves() || result.Failed, agent.Result(ctx, result)
	}
	return ran, err
}
