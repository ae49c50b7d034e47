package generate

import (
	"fmt"
	"strings"

	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/installer/installtemplate"
)

const templateConfigHead = `apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellTemplateConfig
metadata:
  name: %q
spec:
  template:
`

// TemplateConfig returns the control plane's default template as a TinkerbellTemplateConfig.
func TemplateConfig(cluster *clusterfile.Cluster) string {
	options := installtemplate.Options{ImageURL: cluster.ControlPlane.OSImageURL, Bottlerocket: cluster.ControlPlane.OSFamily == clusterfile.Bottlerocket}
	if cluster.ControlPlane.Count == 1 && !cluster.ControlPlane.SkipLoadBalancer {
		options.ExtraAddress = cluster.ControlPlane.Endpoint
	}
	// Indenting keeps the escapes that hide users' text from the template engine; re-encoding would not.
	var text strings.Builder
	fmt.Fprintf(&text, templateConfigHead, cluster.Name)
	for line := range strings.Lines(installtemplate.Default(options)) {
		text.WriteString("    " + line)
	}
	return text.String()
}
