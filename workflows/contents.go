package workflows

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"strconv"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// contents makes the files for which AWS's writefile asks the metadata service
// or a DHCP server, neither of which a machine could trust.
func (srv *agentServer) contents(ctx context.Context, s session, in protocol.ContentsRequest) (protocol.Contents, error) {
	action, err := s.running(protocol.ActionWriteFile)
	if err != nil {
		return protocol.Contents{}, err
	}
	hardware, err := srv.hardwareOfAgent(ctx, s)
	if client.IgnoreNotFound(err) != nil {
		return protocol.Contents{}, err
	}
	contents, err := contentsFor(hardware, s.mac, action.Environment, in.UserData)
	if err != nil {
		return protocol.Contents{}, refusef("Hardware %q: %v", srv.machineName(s), err)
	}
	return contents, nil
}

func contentsFor(hardware *tinkv1.Hardware, mac net.HardwareAddr, env map[string]string, userData []byte) (out protocol.Contents, err error) {
	if env["HEGEL_URLS"] != "" {
		if out.File = []byte(ptr.Deref(hardware.Spec.UserData, "")); len(out.File) == 0 {
			return out, errors.New("HEGEL_URLS asks for its userData, and it has none")
		}
		return out, nil
	}
	nic, _, err := listedNIC(hardware, mac)
	if err != nil {
		return out, err
	}
	if bottlerocket, _ := strconv.ParseBool(env["STATIC_BOTTLEROCKET"]); bottlerocket {
		if out.File, err = netTOML(nic, env["EXTRA_ADDRESS"], env["IFNAME"]); err == nil && len(userData) > 0 {
			out.UserData, err = withNameservers(userData, nic.Nameservers)
		}
		return out, err
	}
	network, err := staticNetwork(nic, env["EXTRA_ADDRESS"])
	if err != nil {
		return out, err
	}
	out.File, err = json.MarshalIndent(map[string]networkConfig{"network": network}, "", "  ")
	return out, err
}
