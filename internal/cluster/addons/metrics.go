package addons

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/ingot/ingot/internal/image/nodeimage"
)

const (
	metricsServerName = "ingot-metrics-server"
	metricsAPI        = "v1beta1.metrics.k8s.io"
	controlPlaneLabel = "node-role.kubernetes.io/control-plane"
)

//go:embed metrics-server.yaml
var metricsServerText string

// metricsServer serves `kubectl top`. It is installed only from the nodes' own image, and never over the user's.
type metricsServer struct {
	// taints are those that the cluster file gives the control plane.
	taints []corev1.Taint
}

func (metricsServer) String() string { return "metrics-server" }

func (m metricsServer) apply(ctx context.Context, t *target) error {
	nodes, err := t.controlPlaneNodes(ctx)
	if err != nil {
		return err
	}
	image := newestMetricsServer(nodes)
	if image == "" {
		t.say("metrics-server is left out, since the control plane's image does not hold it")
		return nil
	}
	isForeign, err := t.hasForeignMetrics(ctx)
	if err != nil {
		return err
	}
	if isForeign {
		t.say("metrics-server is left out, since the cluster has one of your own")
		return noMetricsServer{}.apply(ctx, t)
	}
	return m.objects(image).apply(ctx, t)
}

// objects tolerate only the taints that the nodes always have, so that the pod leaves one that is drained or dead.
func (m metricsServer) objects(image string) *manifest {
	tolerations := []corev1.Toleration{{Key: controlPlaneLabel, Operator: corev1.TolerationOpExists}}
	for _, taint := range m.taints {
		tolerations = append(tolerations, corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists})
	}
	text, _ := json.Marshal(tolerations) // They hold only strings.
	return builtIn(m.String(), []byte(strings.NewReplacer("IMAGE", image, "TOLERATIONS", string(text)).Replace(metricsServerText)))
}

// newestMetricsServer returns "" if no node has the image. After an upgrade in place they have several.
func newestMetricsServer(nodes []corev1.Node) (image string) {
	newest := version.MajorMinor(0, 0)
	for _, node := range nodes {
		for _, name := range imagesOf(node) {
			tag, isMetricsServer := strings.CutPrefix(name, nodeimage.MetricsServerRepository+":")
			if found, err := version.ParseGeneric(tag); isMetricsServer && err == nil && newest.LessThan(found) {
				newest, image = found, name
			}
		}
	}
	return image
}

// imagesOf returns the names of the fifty largest that a node has.
func imagesOf(node corev1.Node) (names []string) {
	for _, image := range node.Status.Images {
		names = append(names, image.Names...)
	}
	return names
}

func (t *target) controlPlaneNodes(ctx context.Context) ([]corev1.Node, error) {
	nodes, err := t.clients.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: controlPlaneLabel})
	if err != nil {
		return nil, err
	}
	return nodes.Items, nil
}

func (t *target) hasForeignMetrics(ctx context.Context) (bool, error) {
	services := t.objects.Resource(schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"})
	api, err := services.Get(ctx, metricsAPI, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	service, _, err := unstructured.NestedString(api.Object, "spec", "service", "name")
	return service != metricsServerName, err
}

// noMetricsServer takes Ingot's away, and leaves the user's own.
type noMetricsServer struct{}

func (noMetricsServer) String() string { return "addOns.metricsServer: false" }

func (noMetricsServer) apply(ctx context.Context, t *target) error {
	isForeign, err := t.hasForeignMetrics(ctx)
	if err != nil {
		return err
	}
	kinds := t.in(metav1.NamespaceSystem).mapper
	// The APIService goes first, since one with no server holds up the deletion of every namespace.
	for _, object := range slices.Backward(metricsServer{}.objects("none").objects) {
		if isForeign && object.GetName() == metricsAPI {
			continue
		}
		mapping, err := kinds.RESTMapping(object.GroupVersionKind().GroupKind())
		if err == nil {
			err = t.objects.Resource(mapping.Resource).Namespace(object.GetNamespace()).Delete(ctx, object.GetName(), metav1.DeleteOptions{})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}
