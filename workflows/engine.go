package workflows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// openForAgent indexes open Workflows by the MAC of the machine whose turn it is.
const openForAgent = "openForAgent"

// Options configures an Engine. Every field but Supplies is required, and one of KeyFile and Key.
type Options struct {
	// KeyFile holds the TLS key that agents pin. It is made if it is missing.
	KeyFile string
	// Key is that key in PEM. Engines that share it can take over each other's agents.
	Key      []byte
	Images   ImageSource
	Supplies Supplies
	Events   timeline.Recorder
	Log      *zap.Logger
}

// Engine runs Workflows.
type Engine struct {
	options Options
	// client reads from the manager's cache, and live from the API server.
	client   client.Client
	live     client.Reader
	identity identity
	nonces   nonces
	signs    lifeSigns
	// reporting has the UID of each Workflow whose agent waits for the answer to a result.
	reporting sync.Map
	// hasJobs says that the manager knows BMC Jobs.
	hasJobs bool
}

// NewEngine adds the Workflow controller to mgr. Call Serve once mgr has started.
func NewEngine(ctx context.Context, mgr manager.Manager, options Options) (*Engine, error) {
	identity, err := loadIdentity(options)
	if err != nil {
		return nil, fmt.Errorf("the key that agents trust, %s: %w", cmp.Or(options.KeyFile, "as given"), err)
	}
	engine := &Engine{options: options, client: mgr.GetClient(), live: mgr.GetAPIReader(), identity: identity}
	engine.signs.next, engine.signs.started, engine.options.Events = options.Events, time.Now(), &engine.signs
	err = mgr.GetFieldIndexer().IndexField(ctx, &tinkv1.Workflow{}, openForAgent, func(object client.Object) []string {
		if workflow := object.(*tinkv1.Workflow); isOpen(workflow) {
			return []string{workflow.Status.AgentID}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := mgr.GetFieldIndexer().IndexField(ctx, &tinkv1.Hardware{}, hardwareByMAC, macsOf); err != nil {
		return nil, err
	}
	err = errors.Join(
		corev1.AddToScheme(mgr.GetScheme()),
		infrav1.AddToScheme(mgr.GetScheme()),
		mgr.GetFieldIndexer().IndexField(ctx, &infrav1.TinkerbellMachine{}, machineByHardware, claimedHardwareOf),
		mgr.GetFieldIndexer().IndexField(ctx, &tinkv1.Workflow{}, workflowByConcern, concernsOf),
		mgr.GetFieldIndexer().IndexField(ctx, &tinkv1.Hardware{}, hardwareByAgentID, agentIDOf),
		engine.warnOfIgnoredHardware(ctx, mgr.GetCache()),
	)
	if err != nil {
		return nil, err
	}
	return engine, engine.addController(mgr)
}

// Fingerprint is the SHA-256 digest of the public key that agents must pin.
func (e *Engine) Fingerprint() [32]byte { return e.identity.fingerprint }

// IssueNonce returns a secret with which the machine can enrol once. It voids
// that machine's earlier one.
func (e *Engine) IssueNonce(mac net.HardwareAddr) string {
	e.signs.note(mac)
	return e.nonces.issue(mac)
}
