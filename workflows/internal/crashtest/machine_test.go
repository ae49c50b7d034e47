package crashtest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"regexp"
	"time"

	"github.com/u-root/u-root/pkg/cpio"

	"github.com/ingot/ingot/internal/bootargs"
	"github.com/ingot/ingot/ipxe"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

const columns = "hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk"

var nonceURL = regexp.MustCompile(`http://\S+/nonce`)

// machine stands in for iPXE and the agent. It speaks through the agent's own client.
type machine struct {
	name    string
	mac     net.HardwareAddr
	address netip.Addr
	// kernelTime is the wait between the nonce and the enrolment.
	kernelTime time.Duration

	// What the machine has been given, and how often a nonce of its was lost.
	scripts, credentials []string
	reboots              int
}

func newMachine(i int) *machine {
	return &machine{
		name: fmt.Sprint("node-", i), mac: net.HardwareAddr{2, 0, 0, 0, byte(i >> 8), byte(i)},
		address: netip.AddrFrom4([4]byte{10, 1, byte(1 + i/250), byte(1 + i%250)}),
	}
}

func (m *machine) row() string {
	return fmt.Sprintf("%s,%s,%s,255.255.0.0,10.1.0.1,10.1.0.1,name=%[1]s,/dev/sda", m.name, m.mac, m.address)
}

func (m *machine) fetch(ctx context.Context, url string) ([]byte, error) {
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: m.address.AsSlice()}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}

func (m *machine) netboot(ctx context.Context) (params bootargs.Params, nonce string, err error) {
	script, err := m.fetch(ctx, bootServer+"/ipxe/script/"+ipxe.LoaderPath(m.mac, "auto.ipxe"))
	if err != nil {
		return params, "", err
	}
	m.scripts = append(m.scripts, string(script))
	initrd, err := m.fetch(ctx, string(nonceURL.Find(script)))
	if err != nil {
		return params, "", err
	}
	file, err := cpio.Newc.Reader(bytes.NewReader(initrd)).ReadRecord()
	if err != nil {
		return params, "", err
	}
	secret, readErr := io.ReadAll(io.NewSectionReader(file, 0, int64(file.FileSize)))
	params, err = bootargs.Parse(string(script))
	return params, string(secret), errors.Join(readErr, err)
}

// boot returns once the machine has a Workflow. Like the agent, it netboots again if its nonce is refused.
func (m *machine) boot(ctx context.Context) (*protocol.Client, error) {
	for ; ; m.reboots++ {
		var params bootargs.Params
		var nonce string
		if err := persist(ctx, func() (err error) {
			params, nonce, err = m.netboot(ctx)
			return err
		}); err != nil {
			return nil, err
		}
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
