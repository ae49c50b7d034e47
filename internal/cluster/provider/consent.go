package provider

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/machine/phase"
)

// ApproveEraseAnnotation on a Cluster names, between commas, the machines that it may
// take although they hold an install. A name is taken out when its machine is claimed.
const ApproveEraseAnnotation = "ingot/approve-erase"

func entries(cluster *clusterv1.Cluster, annotation string) []string {
	return strings.FieldsFunc(cluster.Annotations[annotation], func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// mayReimage goes by the UID, so that a copy of the Cluster in another store is no consent.
func mayReimage(cluster *clusterv1.Cluster, hardware *tinkv1.Hardware) bool {
	return slices.Contains(entries(cluster, tinkv1.ReimageAnnotation), string(hardware.UID))
}

// mayErase takes a machine's listing for consent, unless it holds an install.
func mayErase(cluster *clusterv1.Cluster, hardware *tinkv1.Hardware) bool {
	approved := slices.Contains(entries(cluster, ApproveEraseAnnotation), hardware.Name)
	return !phase.HoldsInstall(hardware) || approved || mayReimage(cluster, hardware)
}

func awaitsApproval(cluster *clusterv1.Cluster, hardware *tinkv1.Hardware) progress {
	return progress{ReasonAwaitingApproval, fmt.Sprintf("%s holds %s, which would be lost. To erase it, annotate the Cluster %s with %s=%[1]s",
		hardware.Name, phase.DescribeInstalls(hardware), cluster.Name, ApproveEraseAnnotation)}
}

// useUp takes one machine's entry out of a consent on the Cluster.
func (p *provider) useUp(ctx context.Context, cluster *clusterv1.Cluster, annotation, entry string) error {
	given := entries(cluster, annotation)
	if !slices.Contains(given, entry) {
		return nil
	}
	left := slices.DeleteFunc(given, func(other string) bool { return other == entry })
	return p.change(ctx, cluster, func() { metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, annotation, strings.Join(left, ",")) })
}
