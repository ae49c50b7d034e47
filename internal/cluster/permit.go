package cluster

import (
	"context"
	"fmt"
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
		listed = append(listed, p.candidates(g)...)
	}
	slices.Sort(listed)
	return map[string]string{
		provider.ListedAnnotation: strings.Join(slices.Compact(listed), " "),
		tinkv1.ReimageAnnotation:  strconv.FormatBool(p.Reimage),
	}
}

func (p *Plan) candidates(g *group) (names []string) {
	all := p.files.Candidates(g.install())
	for _, machine := range all[:min(len(all), g.Count+sparesListed)] {
		names = append(names, machine.Hostname)
	}
	return names
}

// Unconfirmed names, a line for each group, the machines that a new cluster would take from the store for want of a hardware.csv.
func (p *Plan) Unconfirmed() (lines []string) {
	if p.HardwareFile != "" || p.hasBegun() {
		return nil
	}
	for _, g := range p.groups {
		if names := strings.Join(p.candidates(g), ", "); names != "" {
			lines = append(lines, fmt.Sprintf("%s: erase %d of %s; any others become its spares", g.Name, g.Count, names))
		}
	}
	return lines
}

// list stores the rows before their permits: a Machine that waits would at once take what had a row's name until now.
func (o *operation) list(ctx context.Context, permits map[string]string) error {
	if err := o.importRows(ctx); err != nil {
		return err
	}
	return o.annotate(ctx, permits)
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
