package management

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/ingot/ingot/deploy"
)

const (
	clustersCRD = "clusters.cluster.x-k8s.io"
	// managerLabel on that definition says that it came with Ingot, and with no controllers.
	managerLabel, manager = "app.kubernetes.io/managed-by", "ingot"
	// listed is how many missing things an error names.
	listed = 4
)

// check also finds out whose Cluster API the cluster has.
func (c *Cluster) check(ctx context.Context, importsRows bool) error {
	fix, err := c.findClusterAPI(ctx)
	if err != nil {
		return err
	}
	kinds, kindsErr := c.missingKinds()
	rights, rightsErr := c.missingRights(ctx, importsRows)
	if err := errors.Join(kindsErr, rightsErr); err != nil {
		return err
	}
	var lacks []string
	if len(kinds) > 0 {
		lacks = append(lacks, "it lacks the CRDs of "+some(kinds))
	}
	if len(rights) > 0 {
		lacks = append(lacks, "this account may not "+some(rights))
	}
	if len(lacks) == 0 && !c.HasClusterAPI {
		if err := c.editWebhooks(ctx, nil); !apierrors.IsNotFound(err) {
			return err
		}
		lacks = append(lacks, "it lacks Ingot's webhook configurations")
	}
	if len(lacks) > 0 {
		return fmt.Errorf("%s. As its administrator, run `make deploy`, or apply %s", strings.Join(lacks, ", and "), fix)
	}
	return nil
}

// findClusterAPI returns the manifests that suit the cluster.
func (c *Cluster) findClusterAPI(ctx context.Context) (manifests string, err error) {
	var crd apiextensionsv1.CustomResourceDefinition
	text, err := c.api.Discovery().RESTClient().Get().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", clustersCRD).DoRaw(ctx)
	switch {
	case apierrors.IsForbidden(err):
		// Then nothing but the base's rights can be asked for, and this one is among them.
		c.HasClusterAPI = true
		return "deploy/base if it has Cluster API and deploy/standalone if not", nil
	case apierrors.IsNotFound(err):
		return "deploy/standalone", nil
	case apierrors.IsUnauthorized(err):
		return "", errors.New("it does not accept this login: renew the kubeconfig's token or certificate")
	case err != nil:
		return "", fmt.Errorf("%w; check that its API server runs, and the way to it", err)
	}
	if err := json.Unmarshal(text, &crd); err != nil {
		return "", err
	}
	switch ours := crd.Labels[managerLabel] == manager; {
	case ours && crd.Labels[clusterv1.ProviderNameLabel] != "":
		return "", fmt.Errorf("it has both upstream's Cluster API and Ingot's built-in one, and each would make a cluster's machines. "+
			"To keep upstream's, run `make undeploy`, then `kubectl label crd %s %s-`, then `make deploy`", clustersCRD, managerLabel)
	case ours:
		return "deploy/standalone", nil
	}
	c.HasClusterAPI = true
	if !slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Served && v.Name == clusterv1.GroupVersion.Version
	}) {
		return "", fmt.Errorf("its Cluster API does not serve %s: upgrade that to 1.11 or later", clusterv1.GroupVersion)
	}
	return "deploy/base", nil
}

// missingKinds asks discovery, which takes no right.
func (c *Cluster) missingKinds() (missing []string, err error) {
	crds, err := deploy.CRDs()
	if err == nil && !c.HasClusterAPI {
		var more []*apiextensionsv1.CustomResourceDefinition
		more, err = deploy.ClusterAPICRDs()
		crds = append(crds, more...)
	}
	if err != nil {
		return nil, err
	}
	for _, crd := range crds {
		served, err := c.api.Discovery().ServerResourcesForGroupVersion(crd.Spec.Group + "/" + crd.Spec.Versions[0].Name)
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		if err != nil || !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == crd.Spec.Names.Plural }) {
			missing = append(missing, crd.Name)
		}
	}
	return missing, nil
}

func some(items []string) string {
	if len(items) > listed {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:listed], ", "), len(items)-listed)
	}
	return strings.Join(items, ", ")
}
