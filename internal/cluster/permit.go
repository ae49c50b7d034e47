package cluster

import (
	"context"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/provider"
	"github.com/ingot/ingot/internal/stack"
)

// sparesListed keeps the list of a cluster's machines within what an annotation holds.
const sparesListed = 500

// permits returns the Cluster's annotations that say what it may erase: the machines
// that were listed for it, of all that a state may hold, and whether --reimage was given.
// earlier are those that it keeps from former runs.
func (p *Plan) permits(earlier []string) map[string]string {
	listed := slices.Clone(earlier)
	for _, g := range p.groups {
		candidates := p.files.Candidates(g.install())
		for _, machine := range candidates[:min(len(candidates), g.Count+sparesListed)] {
			listed = append(listed, machine.Hostname)
		}
	}
	slices.Sort(listed)
	return map[string]string{
		provider.ListedAnnotation: strings.Join(slices.Compact(listed), " "),
		tinkv1.ReimageAnnotation:  strconv.FormatBool(p.Reimage),
	}
}

func (o *operation) annotate(ctx context.Context, annotations map[string]string) error {
	return annotate(ctx, o.stack.Client, o.name, annotations)
}

func annotate(ctx context.Context, store client.Client, name string, annotations map[string]string) error {
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: stack.Namespace, Name: name}}
	patch := jsonOf(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}})
	return store.Patch(ctx, cluster, client.RawPatch(types.MergePatchType, []byte(patch)))
}

// endReimage keeps a run's --reimage from holding for the installs that an `ingot serve` orders later.
// It works after Ctrl-C too, and fails only if there is no Cluster or no store to hold it.
func (o *operation) endReimage(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callPatience)
	defer cancel()
	_ = o.annotate(ctx, map[string]string{tinkv1.ReimageAnnotation: "false"})
}
