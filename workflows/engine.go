package workflows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/timeline"
)

// Options configures an Engine. Every field but Supplies and those for ISOs is required, and one of KeyFile and Key.
type Options struct {
	// KeyFile holds the TLS key that agents pin. It is made if it is missing.
	KeyFile string
	// Key is that key in PEM. Engines that share it can take over each other's agents.
	Key      []byte
	Images   ImageSource
	Supplies Supplies
	// ISOURL, if set, returns where a machine's ISO is, and ServesISO tells whether it can be read there now.
	ISOURL    func(net.HardwareAddr) string
	ServesISO func(net.HardwareAddr) bool
	Events    timeline.Recorder
	Log       *zap.Logger
}

// Engine runs Workflows. It only joins the controller to the agents' server, whose methods it has.
type Engine struct {
	*agentServer
	reconciler *reconciler
}

// NewEngine adds the Workflow controller to mgr. Call Serve once mgr has started.
func NewEngine(ctx context.Context, mgr manager.Manager, options Options) (*Engine, error) {
	engine, err := joinParts(mgr.GetClient(), mgr.GetAPIReader(), options)
	if err != nil {
		return nil, err
	}
	indexer := mgr.GetFieldIndexer()
	err = errors.Join(
		corev1.AddToScheme(mgr.GetScheme()),
		infrav1.AddToScheme(mgr.GetScheme()),
		indexer.IndexField(ctx, &tinkv1.Workflow{}, openForAgent, agentOfOpen),
		indexer.IndexField(ctx, &tinkv1.Workflow{}, workflowByConcern, concernsOf),
		indexer.IndexField(ctx, &tinkv1.Hardware{}, hardwareByMAC, macsOf),
		indexer.IndexField(ctx, &tinkv1.Hardware{}, hardwareByAgentID, agentIDOf),
		indexer.IndexField(ctx, &infrav1.TinkerbellMachine{}, machineByHardware, claimedHardwareOf),
	)
	if err != nil {
		return nil, err
	}
	return engine, engine.reconciler.addController(mgr)
}

func joinParts(cached client.Client, live client.Reader, options Options) (*Engine, error) {
	identity, err := loadIdentity(options)
	if err != nil {
		return nil, fmt.Errorf("the key that agents trust, %s: %w", cmp.Or(options.KeyFile, "as given"), err)
	}
	shared := &store{client: cached, live: live, signs: lifeSigns{next: options.Events, started: time.Now()}}
	server := &agentServer{store: shared, ledger: ledger{shared}, identity: identity, log: options.Log}
	server.supplier = supplier{options.Supplies, options.Images}
	return &Engine{server, &reconciler{store: shared, ledger: ledger{shared}, isoURL: options.ISOURL, servesISO: options.ServesISO}}, nil
}
