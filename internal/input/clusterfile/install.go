package clusterfile

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"
	helmyaml "sigs.k8s.io/yaml"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/redact"
)

const (
	maxAddOns      = 100
	maxValuesBytes = 1 << 20
	// maxReleaseName is Helm's limit.
	maxReleaseName = 53
)

var exactVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$`)

// AddOn is a chart, or else a manifest.
type AddOn struct {
	Chart
	// Name is the release's. A manifest has none.
	Name      string
	Namespace string
	// Wait holds back what follows until the chart's pods are ready.
	Wait bool
	// Manifest is an http or https URL, or the absolute path of a file or folder.
	Manifest string
}

// Chart says where a Helm chart is, and what it is given.
type Chart struct {
	// Source is a name in Repository; or else an oci, http or https URL, or an absolute path.
	Source, Repository, Version string
	// Values are merged in order.
	Values []Values `json:"-"`
	// SourceAt is the place of the chart or manifest.
	SourceAt finding.Place
}

// Values is a tree of what JSON can hold.
type Values = map[string]any

// NeedsVersion tells whether the source has several versions.
func (c Chart) NeedsVersion() bool {
	return c.Repository != "" || strings.HasPrefix(c.Source, ociScheme)
}

func (n node) addOns() (addOns []AddOn) {
	chartFields := []string{"chart", "name", "repository", "version", "values", "valuesFile", "wait"}
	lines := map[[2]string]int{}
	for _, item := range n.itemsUpTo(maxAddOns, "put manifests into one folder") {
		fields := item.object(nil, append(chartFields, "manifest", "namespace")...)
		addOn := AddOn{Namespace: cmp.Or(fields.get("namespace").shortName(validation.DNS1123LabelMaxLength), "default")}
		switch manifest := fields.get("manifest"); {
		case !manifest.blank():
			addOn.Manifest, addOn.SourceAt = manifest.urlOrPath("give an http or https URL, or a path from the cluster file's folder"), manifest.urlPlace()
			for _, name := range chartFields {
				if field := fields.get(name); field.yaml != nil {
					field.failUnseen("is for a chart, and this item is a manifest", `delete it, or start another item with "- "`)
				}
			}
		case fields.get("chart").blank():
			fields.failUnseen("has neither a chart nor a manifest", "give one of them")
		default:
			fields.readRelease(&addOn)
			key, nameAt := [2]string{addOn.Namespace, addOn.Name}, fields.get("name")
			if addOn.Name != "" && lines[key] != 0 {
				nameAt.fail(fmt.Sprintf("is also the name of the chart on line %d", lines[key]), "give each its own name or namespace")
			}
			lines[key] = nameAt.line
		}
		addOns = append(addOns, addOn)
	}
	return addOns
}

func (o object) readRelease(addOn *AddOn) {
	if name := o.get("name"); name.requiredText("give the name under which Helm lists it") != "" {
		addOn.Name = name.shortName(maxReleaseName)
	}
	addOn.Chart, addOn.Wait = o.chartSource(""), o.get("wait").flag()
	if version := o.get("version"); addOn.NeedsVersion() && version.blank() {
		version.fail("is missing", "give the chart's version, such as 1.2.3")
	}
	addOn.Values = []Values{o.get("valuesFile").valuesFile(), o.get("values").helmValues()}
}

func (n node) shortName(limit int) string {
	text := n.text()
	if text != "" && (len(text) > limit || len(validation.IsDNS1123Label(text)) > 0) {
		n.fail("is not a name that this field allows", fmt.Sprintf("use up to %d lower-case letters, digits and hyphens", limit))
		return ""
	}
	return text
}

// chartSource reads chart, repository and version. usual is the chart's name in a repository, if the file need not give it.
func (o object) chartSource(usual string) Chart {
	source, repository, version := o.get("chart"), o.get("repository"), o.get("version")
	text, address := source.text(), repository.text()
	chart := Chart{Version: version.text(), SourceAt: source.urlPlace()}
	if chart.Version != "" && !exactVersion.MatchString(chart.Version) {
		version.fail("is not one exact version", "give three numbers, such as 1.2.3")
	}
	switch {
	case address != "" && !isWebURL(address):
		repository.report(repository.urlPlace().Error("is not an http or https URL", "give the URL that `helm repo add` takes; for a registry, write chart: oci://HOST/PATH/NAME instead"))
	case address != "" && strings.ContainsAny(text, "/:"):
		source.report(chart.SourceAt.Error("is not a chart's name in a repository", "give the name alone, or delete repository"))
	case address != "":
		chart.Source, chart.Repository = cmp.Or(text, usual), address
	case strings.HasPrefix(text, ociScheme):
		if _, err := name.NewRepository(text[len(ociScheme):], name.StrictValidation); err != nil {
			source.report(chart.SourceAt.Error("does not name a chart in a registry", "write oci://HOST/PATH/NAME, with no login or tag, and give version"))
		} else {
			chart.Source = text
		}
	case text != "":
		chart.Source = source.urlOrPath("give a path from the cluster file's folder, or an oci, http or https URL; for a chart's name, give repository too")
	}
	return chart
}

func (n node) urlOrPath(fix string) string {
	text := n.text()
	if text == "" || isWebURL(text) {
		return text
	}
	if hasScheme.MatchString(text) || redact.HasLogin(text) {
		n.report(n.urlPlace().Error("is not a URL that Ingot can fetch", fix))
		return ""
	}
	path := n.beside(text)
	// A stored cluster may have it among its attachments.
	if _, err := os.Stat(path); err != nil && n.stored == nil {
		n.fail("cannot be read: "+err.Error(), fix)
		return ""
	}
	return path
}

func (n node) valuesFile() (values Values) {
	path := n.text()
	if path == "" {
		return nil
	}
	text, err := n.attachments.file(n.beside(path), maxValuesBytes)
	if err != nil {
		n.fail("cannot be read: "+err.Error(), "give a path from the cluster file's folder")
	} else if n.fits(len(text), maxValuesBytes, "keep only the values that differ from the chart's") && helmyaml.Unmarshal(text, &values) != nil {
		// The parser's error could quote a secret.
		n.fail("is not a YAML file of names and values", "check it with `helm lint --values`")
	}
	return values
}

func (n node) helmValues() Values {
	values := Values{}
	for _, e := range n.entries() {
		values[e.key] = e.helmValue()
	}
	return values
}

// helmValue reads as Helm does, for which a bare yes is true and every number a float.
func (n node) helmValue() any {
	switch {
	case n.yaml == nil:
		return nil
	case n.is(yaml.MappingNode):
		return n.helmValues()
	case n.is(yaml.SequenceNode):
		list := []any{}
		for _, item := range n.items() {
			list = append(list, item.helmValue())
		}
		return list
	}
	var value any
	if n.yaml.Style == 0 && helmyaml.Unmarshal([]byte(n.yaml.Value), &value) == nil {
		switch value.(type) {
		case bool, float64:
			return value
		}
	}
	return n.yaml.Value
}
