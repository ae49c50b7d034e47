package cluster

import (
	"cmp"
	"context"
	"slices"

	"github.com/distribution/reference"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster/addons"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/image/layer"
)

// ContainerImage is one that the cluster file has the nodes run.
type ContainerImage struct {
	// Name is complete, and For says what runs it.
	Name, For string
	// IsPreloaded says that every node's image or layer holds it, so that none has to pull it.
	IsPreloaded bool
}

// ContainerImages returns those of the add-ons, kube-vip, the user's static pods and Bottlerocket. It comes after CheckAddOns.
func (p *Plan) ContainerImages(ctx context.Context) (images []ContainerImage, findings finding.List) {
	add := func(purpose string, names ...string) {
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "" }) {
			image := ContainerImage{completeName(name), purpose, p.isPreloaded(name)}
			if !slices.ContainsFunc(images, func(other ContainerImage) bool { return other.Name == image.Name }) {
				images = append(images, image)
			}
		}
	}
	if plane := p.groups[0]; plane.Holder == nodesettings.ByKubeVIP && !nodesettings.BringsKubeVIP(plane.NodeGroup) {
		add("kube-vip", cmp.Or(p.File.Choices.KubeVIPImage, nodesettings.KubeVIPImage))
	}
	for _, g := range p.groups {
		if own := p.File.Choices.Bottlerocket; g.Image.Bottlerocket {
			add("Bottlerocket", own.BootstrapImage, own.PauseImage, own.AdminImage)
		}
		for _, pod := range nodesettings.StaticPods(g.NodeGroup) {
			add("the static pod "+pod.Path, addons.ImagesIn(string(pod.Content))...)
		}
	}
	for _, addOn := range slices.Concat(p.fetched.Network, p.fetched.Own) {
		// One that could not be fetched has been reported.
		if addOn == nil {
			continue
		}
		names, err := addons.ImagesOf(ctx, addOn, p.File.KubernetesVersion)
		if err != nil {
			// A chart may need the cluster's answers, so this proves no fault.
			findings.Add(finding.Place{}.Warning("the images of "+addOn.String()+" are not listed: "+err.Error(), ""))
		}
		add(addOn.String(), names...)
	}
	return images, findings
}

// isPreloaded is false for a running cluster's group, whose image is not looked at.
func (p *Plan) isPreloaded(image string) bool {
	name := completeName(image)
	return !slices.ContainsFunc(p.groups, func(g *group) bool { return g.Count > 0 && !g.manifest().Holds(name) })
}

func (g *group) manifest() layer.Manifest {
	if g.image.checked == nil {
		return layer.Manifest{}
	}
	return g.image.checked.ExpectedManifest()
}

// completeName is the one by which containerd knows an image.
func completeName(image string) string {
	if named, err := reference.ParseDockerRef(image); err == nil {
		return named.String()
	}
	return image
}
