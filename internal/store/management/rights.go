package management

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/ingot/ingot/deploy"
)

const (
	parallelReviews = 8
	// importsRole is needed only to store the rows of a hardware.csv.
	importsRole = "ingot-hardware-csv"
)

type right = authorizationv1.ResourceAttributes

// missingRights asks the API server for each right of the shipped roles. Without
// one, a controller would only log its refusals, and the user wait.
func (c *Cluster) missingRights(ctx context.Context, importsRows bool) ([]string, error) {
	rights, err := c.neededRights(importsRows)
	if err != nil {
		return nil, err
	}
	missing := make([]string, len(rights))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReviews)
	for i, r := range rights {
		group.Go(func() error {
			review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &r}}
			review, err := c.api.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
			if err == nil && !review.Status.Allowed {
				missing[i] = describe(r)
			}
			return err
		})
	}
	err = group.Wait()
	return slices.DeleteFunc(missing, func(text string) bool { return text == "" }), err
}

func (c *Cluster) neededRights(importsRows bool) (rights []right, err error) {
	manifests, standalone := deploy.RBAC()
	if !c.HasClusterAPI {
		manifests += "---\n" + standalone
	}
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		// A ClusterRole reads as a Role with no namespace, and the other kinds have no rules.
		var role rbacv1.Role
		if err := yaml.Unmarshal([]byte(document), &role); err != nil {
			return nil, err
		}
		if role.Name == importsRole && !importsRows {
			continue
		}
		if role.Namespace == DefaultNamespace {
			role.Namespace = c.Namespace
		}
		for _, rule := range role.Rules {
			rights = append(rights, rightsOf(rule, role.Namespace)...)
		}
	}
	return rights, nil
}

// rightsOf takes a rule with one group and at most one name, as the shipped ones are.
func rightsOf(rule rbacv1.PolicyRule, namespace string) (rights []right) {
	for _, path := range rule.Resources {
		resource, subresource, _ := strings.Cut(path, "/")
		for _, verb := range rule.Verbs {
			rights = append(rights, right{
				Namespace: namespace, Verb: verb, Group: rule.APIGroups[0], Resource: resource, Subresource: subresource,
				Name: strings.Join(rule.ResourceNames, ""),
			})
		}
	}
	return rights
}

func describe(r right) string {
	text := strings.TrimSuffix(fmt.Sprintf("%s %s/%s", r.Verb, schema.GroupResource{Group: r.Group, Resource: r.Resource}, r.Subresource), "/")
	if r.Namespace != "" {
		text += " in " + r.Namespace
	}
	return text
}
