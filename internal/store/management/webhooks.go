package management

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/ingot/ingot/internal/base/connlimit"
)

const (
	// configurationName is that of both webhook configurations in deploy/standalone.
	configurationName = "ingot"
	// repointEvery undoes a later `kubectl apply` of them.
	repointEvery = 2 * time.Second
	// reachPatience is for an API server that is slow to notice their change.
	reachPatience = time.Minute
)

// Webhooks serves Cluster API's webhooks from the leader. A Service would send
// calls to a dead replica until its node is given up, and to none outside the cluster.
type Webhooks struct {
	webhook.Server
	// routes is kept here, since upstream's server tells of its own only after the first registration.
	routes      *http.ServeMux
	cluster     *Cluster
	endpoint    Endpoint
	certificate tls.Certificate
	caBundle    []byte
}

// NewWebhooks returns a server for managers to register with.
func (c *Cluster) NewWebhooks() (*Webhooks, error) {
	endpoint, err := c.webhooks.orDefault(c.Config)
	if err != nil {
		return nil, err
	}
	certificate, caBundle, err := certify(endpoint.Address, c.webhooksKey)
	if err != nil {
		return nil, fmt.Errorf("making the webhooks' certificate: %w", err)
	}
	// Upstream's server only takes the registrations. It would accept connections without bound.
	routes := http.NewServeMux()
	registry := webhook.NewServer(webhook.Options{WebhookMux: routes})
	return &Webhooks{Server: registry, routes: routes, cluster: c, endpoint: endpoint, certificate: certificate, caBundle: caBundle}, nil
}

// Start only waits, since each of several managers calls it.
func (*Webhooks) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// Serve answers the API server, and keeps its webhook configurations pointed here, until ctx ends.
func (w *Webhooks) Serve(ctx context.Context, log *zap.Logger) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := w.answer(ctx, log); err != nil {
			return fmt.Errorf("serving Cluster API's webhooks: %w; --webhook-address chooses another place", err)
		}
		return nil
	})
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := w.cluster.editWebhooks(ctx, w.point); err != nil && ctx.Err() == nil {
			log.Warn("could not point the webhook configurations at this replica", zap.Error(err))
		}
	}, repointEvery)
	return group.Wait()
}

func (w *Webhooks) answer(ctx context.Context, log *zap.Logger) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(w.endpoint.Address.String(), fmt.Sprint(w.endpoint.Port)))
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler:   w.routes,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{w.certificate}, MinVersion: tls.VersionTLS12},
		// The API server closes an idle connection sooner, so no call meets one that is closing.
		IdleTimeout: 2 * time.Minute,
	}
	return connlimit.Connections().Serve(ctx, server, listener, log)
}

func (w *Webhooks) point(config *admissionv1.WebhookClientConfig) (changed bool) {
	old := ptr.Deref(config.URL, "")
	target, _ := url.Parse(old) // The API server has checked it.
	target.Host = w.endpoint.String()
	if config.URL == nil || target.String() == old && bytes.Equal(config.CABundle, w.caBundle) {
		return false
	}
	config.URL, config.CABundle = new(target.String()), w.caBundle
	return true
}

// editWebhooks stores the configurations that edit changes. With no edit, it only reads them.
func (c *Cluster) editWebhooks(ctx context.Context, edit func(*admissionv1.WebhookClientConfig) bool) error {
	api := c.api.AdmissionregistrationV1()
	mutating, mutatingErr := api.MutatingWebhookConfigurations().Get(ctx, configurationName, metav1.GetOptions{})
	validating, validatingErr := api.ValidatingWebhookConfigurations().Get(ctx, configurationName, metav1.GetOptions{})
	if err := errors.Join(mutatingErr, validatingErr); err != nil || edit == nil {
		return err
	}
	changed := false
	for i := range mutating.Webhooks {
		changed = edit(&mutating.Webhooks[i].ClientConfig) || changed
	}
	for i := range validating.Webhooks {
		changed = edit(&validating.Webhooks[i].ClientConfig) || changed
	}
	if changed {
		_, mutatingErr = api.MutatingWebhookConfigurations().Update(ctx, mutating, metav1.UpdateOptions{})
		_, validatingErr = api.ValidatingWebhookConfigurations().Update(ctx, validating, metav1.UpdateOptions{})
	}
	return errors.Join(mutatingErr, validatingErr)
}

// AwaitCalls returns once a trial write has passed through the webhooks. It stores nothing.
func (w *Webhooks) AwaitCalls(ctx context.Context, store client.Client) error {
	trial := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: w.cluster.Namespace, GenerateName: "trial-"}, Spec: clusterv1.MachineSpec{
		ClusterName: "trial", Bootstrap: clusterv1.Bootstrap{DataSecretName: new("trial")},
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: "infrastructure.cluster.x-k8s.io", Kind: "TinkerbellMachine", Name: "trial"},
	}}
	var refusal error
	err := wait.PollUntilContextTimeout(ctx, repointEvery/8, reachPatience, true, func(context.Context) (bool, error) {
		refusal = store.Create(ctx, trial.DeepCopy(), client.DryRunAll)
		// The cluster's own policies may turn it down, and that is no fault of the webhooks.
		return !apierrors.IsInternalError(refusal), nil
	})
	if err != nil {
		return fmt.Errorf("the API server does not reach Cluster API's webhooks at %s: %w. Open that port to it, or name an address that it reaches with --webhook-address",
			w.endpoint, refusal)
	}
	return nil
}
