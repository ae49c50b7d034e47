package workflows

import (
	"net"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// netbooted remembers the last sign that each machine gave of being in HookOS, since its BMC last started it.
// It is not stored, since nobody can tell what became of a machine that went silent while Ingot was stopped.
type netbooted struct {
	// byMAC maps a MAC's text to a hookOSSign.
	byMAC sync.Map
}

type hookOSSign struct {
	at time.Time
	// workflow is the one about which the agent called. It is empty until the agent has one.
	workflow types.UID
}

func (n *netbooted) note(mac net.HardwareAddr, workflow types.UID) {
	n.byMAC.Store(mac.String(), hookOSSign{time.Now(), workflow})
}

func (n *netbooted) forget(mac string) { n.byMAC.Delete(mac) }

// lastHeard does not count a boot that went to another Workflow, which may have installed the machine.
func (n *netbooted) lastHeard(workflow *tinkv1.Workflow) (at time.Time, found bool) {
	stored, _ := n.byMAC.Load(workflow.Status.AgentID)
	sign, found := stored.(hookOSSign)
	return sign.at, found && (sign.workflow == "" || sign.workflow == workflow.UID)
}
