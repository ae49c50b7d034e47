package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/ingot/ingot/api/infrastructure/v1beta1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/installer/installtemplate"
)

// templateAnnotation on a Hardware names a Template that installs that machine.
const templateAnnotation = "hardware.tinkerbell.org/capt-template-override"

// These are the defaults of Tinkerbell's provider.
const (
	defaultImageFormat   = "{{.BaseRegistry}}/{{.OSDistro}}-{{.OSVersion}}:{{.KubernetesVersion}}.gz"
	defaultRegistry      = "ghcr.io/tinkerbell/cluster-api-provider-tinkerbell"
	defaultDistro        = "ubuntu"
	defaultUbuntuVersion = "20.04"
)

// formatField matches one substitution in imageLookupFormat.
var formatField = regexp.MustCompile(`\{\{-?\s*\.(\w+)\s*-?\}\}`)

// errNoTemplate is a fault that only the user can mend.
var errNoTemplate = errors.New("there is no template to install the machine with")

// templateText looks where Tinkerbell's provider does, and in its order. A Template that is named
// and missing is waited for, since the default one might erase another disk than it would.
func (p *provider) templateText(ctx context.Context, o order) (string, error) {
	namespace := o.machine.Namespace
	if text := o.machine.Spec.TemplateOverride; text != "" {
		return text, nil
	}
	if name := o.hardware.Annotations[templateAnnotation]; name != "" {
		return p.storedTemplate(ctx, client.ObjectKey{Namespace: namespace, Name: name})
	}
	infra := &infrav1.TinkerbellCluster{}
	key := client.ObjectKey{Namespace: namespace, Name: o.cluster.Spec.InfrastructureRef.Name}
	err := p.live.Get(ctx, key, infra)
	switch ref := infra.Spec.TemplateOverrideRef; {
	case apierrors.IsNotFound(err):
		return "", fmt.Errorf("%w: apply the TinkerbellCluster %s", errNoTemplate, key)
	case err != nil:
		return "", err
	case infra.Spec.TemplateOverride != "":
		return infra.Spec.TemplateOverride, nil
	case ref != nil && cmp.Or(ref.Namespace, namespace) != namespace:
		const text = "%w: templateOverrideRef names the namespace %s: put the Template into %s"
		return "", fmt.Errorf(text, errNoTemplate, ref.Namespace, namespace)
	case ref != nil:
		return p.storedTemplate(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name})
	}
	image, err := lookUpImage(o.machine.Spec.ImageLookup, infra.Spec.ImageLookup, o.owner.Spec.Version)
	if err != nil {
		return "", fmt.Errorf("%w: %w", errNoTemplate, err)
	}
	return installtemplate.Default(installtemplate.Options{ImageURL: image}), nil
}

func (p *provider) storedTemplate(ctx context.Context, key client.ObjectKey) (string, error) {
	template := &tinkv1.Template{}
	if err := p.live.Get(ctx, key, template); client.IgnoreNotFound(err) != nil {
		return "", err
	}
	text := ptr.Deref(template.Spec.Data, "")
	if text == "" {
		return "", fmt.Errorf("%w: apply the Template %s, with its spec.data", errNoTemplate, key)
	}
	return text, nil
}

// storeTemplate replaces the earlier one, if there is one, so that a second try takes up what was mended since the first.
// A provider that has just lost the lead may still be here, and must not put an older text over its successor's.
// So the machine is read once more after the Template was, and the Template is written only as it was read.
func (p *provider) storeTemplate(ctx context.Context, machine *infrav1.TinkerbellMachine, earlier *tinkv1.Template, text string) error {
	template := &tinkv1.Template{ObjectMeta: ownedBy(machine), Spec: tinkv1.TemplateSpec{Data: &text}}
	if earlier.UID == "" {
		return p.client.Create(ctx, template)
	}
	current := &infrav1.TinkerbellMachine{}
	if err := p.live.Get(ctx, client.ObjectKeyFromObject(machine), current); err != nil {
		return err
	}
	if current.Generation != machine.Generation {
		return fmt.Errorf("%s has changed while its install was being ordered", machine.Name)
	}
	template.ResourceVersion = earlier.ResourceVersion
	return p.client.Patch(ctx, template, client.Merge)
}

// lookUpImage returns the source of the image that the fields imageLookup* name.
func lookUpImage(machine, cluster infrav1.ImageLookup, kubernetesVersion string) (string, error) {
	distro := strings.ToLower(cmp.Or(machine.ImageLookupOSDistro, cluster.ImageLookupOSDistro, defaultDistro))
	version := cmp.Or(machine.ImageLookupOSVersion, cluster.ImageLookupOSVersion)
	if version == "" && distro == defaultDistro {
		version = defaultUbuntuVersion
	}
	values := map[string]string{
		"BaseRegistry":      cmp.Or(machine.ImageLookupBaseRegistry, cluster.ImageLookupBaseRegistry, defaultRegistry),
		"OSDistro":          distro,
		"OSVersion":         strings.ReplaceAll(version, ".", ""),
		"KubernetesVersion": kubernetesVersion,
	}
	format := cmp.Or(machine.ImageLookupFormat, cluster.ImageLookupFormat, defaultImageFormat)
	image := formatField.ReplaceAllStringFunc(format, func(field string) string {
		return cmp.Or(values[formatField.FindStringSubmatch(field)[1]], field)
	})
	if strings.Contains(image, "{{") {
		return "", errors.New("imageLookupFormat has a part that stands for nothing. It may have {{.BaseRegistry}}, {{.OSDistro}}, " +
			"{{.OSVersion}} if imageLookupOSVersion is set or the OS is Ubuntu, and {{.KubernetesVersion}} if the Machine has a version")
	}
	// Tinkerbell's provider takes every name for that of an image in a registry.
	if !strings.Contains(image, "://") && !strings.HasPrefix(image, "/") {
		image = "oci://" + image
	}
	return image, nil
}
