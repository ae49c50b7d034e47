package apiserver

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/client/informers/externalversions"
	crdlisters "k8s.io/apiextensions-apiserver/pkg/client/listers/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/client-go/discovery"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/ingot/ingot/internal/base/conflict"
)

const (
	pollInterval = 20 * time.Millisecond
	// digestAnnotation spares a restart from validating unchanged CRDs again.
	digestAnnotation = "app.kubernetes.io/version"
)

// await repeats check until it passes. If ctx ends first, the error has the last failure.
func await(ctx context.Context, check func() error) error {
	var last error
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for the API server: %w: %w", err, last)
	}
	return nil
}

func awaitReadiness(ctx context.Context, config *rest.Config) error {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	return await(ctx, func() error { return client.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error() })
}

// populate makes the permanent namespaces and the CRDs, and waits until clients can discover them.
func populate(ctx context.Context, config *rest.Config, informers externalversions.SharedInformerFactory, crds []*apiextensionsv1.CustomResourceDefinition) error {
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return err
	}
	for _, name := range permanentNamespaces() {
		_, err := core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("making the namespace %s: %w", name, err)
		}
	}
	client, err := crdclient.NewForConfig(config)
	if err != nil {
		return err
	}
	stored := informers.Apiextensions().V1().CustomResourceDefinitions().Lister()
	if err := finishEstablishing(ctx, client.CustomResourceDefinitions(), stored); err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(2)
	for _, crd := range crds {
		group.Go(func() error {
			err := conflict.Retry(retry.DefaultBackoff, func() error {
				existing, _ := stored.Get(crd.Name) // The only error is that there is none.
				return define(ctx, client.CustomResourceDefinitions(), crd.DeepCopy(), existing)
			})
			if err != nil {
				return fmt.Errorf("defining %s: %w", crd.Name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return awaitDiscovery(ctx, config, crds)
}

// finishEstablishing takes up the CRDs of a run that was killed between accepting
// their names and serving them. The library would never look at those again.
func finishEstablishing(ctx context.Context, client crdclient.CustomResourceDefinitionInterface, stored crdlisters.CustomResourceDefinitionLister) error {
	return conflict.Retry(retry.DefaultBackoff, func() error {
		crds, err := stored.List(labels.Everything())
		for _, crd := range crds {
			if err == nil && apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.NamesAccepted) && !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
				crd = crd.DeepCopy()
				apihelpers.SetCRDCondition(crd, apiextensionsv1.CustomResourceDefinitionCondition{
					Type: apiextensionsv1.Established, Status: apiextensionsv1.ConditionTrue, Reason: "InitialNamesAccepted",
				})
				_, err = client.UpdateStatus(ctx, crd, metav1.UpdateOptions{})
			}
		}
		return err
	})
}

func define(ctx context.Context, client crdclient.CustomResourceDefinitionInterface, crd, existing *apiextensionsv1.CustomResourceDefinition) error {
	useConverter(crd)
	content, err := json.Marshal(crd)
	if err != nil {
		return err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(content))
	metav1.SetMetaDataAnnotation(&crd.ObjectMeta, digestAnnotation, digest)
	switch {
	case existing == nil:
		_, err = client.Create(ctx, crd, metav1.CreateOptions{})
	case existing.Annotations[digestAnnotation] != digest:
		crd.ResourceVersion = existing.ResourceVersion
		_, err = client.Update(ctx, crd, metav1.UpdateOptions{})
	}
	return err
}

func awaitDiscovery(ctx context.Context, config *rest.Config, crds []*apiextensionsv1.CustomResourceDefinition) error {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	return await(ctx, func() error {
		_, lists, err := client.ServerGroupsAndResources()
		if err != nil {
			return err
		}
		served := map[string]bool{}
		for _, list := range lists {
			for _, resource := range list.APIResources {
				served[list.GroupVersion+"/"+resource.Name] = true
			}
		}
		for _, crd := range crds {
			if slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
				return v.Served && !served[crd.Spec.Group+"/"+v.Name+"/"+crd.Spec.Names.Plural]
			}) {
				return fmt.Errorf("%s is not served", crd.Name)
			}
		}
		return nil
	})
}

// promptEstablishment dates a CRD's Established condition back to its creation
// and a little more. The library stalls every create for two seconds while that
// condition is new, for the sake of other replicas, and there are none.
type promptEstablishment struct{ *admission.Handler }

func newPromptEstablishment() promptEstablishment {
	return promptEstablishment{admission.NewHandler(admission.Update)}
}

func (promptEstablishment) Admit(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if crd, ok := a.GetObject().(*apiextensions.CustomResourceDefinition); ok {
		if established := apiextensions.FindCRDCondition(crd, apiextensions.Established); established != nil {
			established.LastTransitionTime = metav1.NewTime(crd.CreationTimestamp.Add(-2 * time.Second))
		}
	}
	return nil
}
