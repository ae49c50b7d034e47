package clusterfile

import (
	"cmp"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/ingot/ingot/internal/base/finding"
)

// choicesField is the block of a Cluster's spec that holds its Choices.
const choicesField = "ingot"

// Choices are what a command's flags add to the file. They are stored with it, so no flag has to be repeated.
type Choices struct {
	// CNI overrides the file's pod network.
	CNI CNI `json:"cni,omitempty"`
	// ImageKubernetesVersion is the version in an image that does not tell.
	ImageKubernetesVersion string `json:"imageKubernetesVersion,omitempty"`
	// KubernetesLayers are for stock images, if Ingot is not to build them.
	KubernetesLayers []string           `json:"kubernetesLayers,omitempty"`
	KubeVIPImage     string             `json:"kubeVIPImage,omitempty"`
	Bottlerocket     BottlerocketImages `json:"bottlerocket,omitzero"`
	// Machines names the only Hardware that the cluster may take. With none, any that a selector matches will do.
	Machines []string `json:"machines,omitempty"`
	// RemoveNodes are the first to go when their group shrinks, and are not taken again.
	RemoveNodes []string `json:"removeNodes,omitempty"`
	// OSPackages names an update of the nodes' OS. Each new name has their packages updated once.
	OSPackages string `json:"osPackages,omitempty"`
	// SSHKey is a public key for the users who have none.
	SSHKey string `json:"sshKey,omitempty"`
	// Folder is where the file's relative paths start. It is empty if there are none.
	Folder string `json:"folder,omitempty"`
}

// BottlerocketImages names container images, each with its registry and a tag or digest.
type BottlerocketImages struct {
	// BootstrapImage is EKS Anywhere's bottlerocket-bootstrap for the cluster's Kubernetes version.
	BootstrapImage string `json:"bootstrapImage,omitempty"`
	// PauseImage and AdminImage are empty for Bottlerocket's own choice.
	PauseImage string `json:"pauseImage,omitempty"`
	AdminImage string `json:"adminImage,omitempty"`
}

// Or fills in the flags that c leaves out from an earlier command's.
func (c Choices) Or(earlier Choices) Choices {
	c.CNI = cmp.Or(c.CNI, earlier.CNI)
	c.ImageKubernetesVersion = cmp.Or(c.ImageKubernetesVersion, earlier.ImageKubernetesVersion)
	c.KubeVIPImage = cmp.Or(c.KubeVIPImage, earlier.KubeVIPImage)
	c.Bottlerocket.BootstrapImage = cmp.Or(c.Bottlerocket.BootstrapImage, earlier.Bottlerocket.BootstrapImage)
	c.Bottlerocket.PauseImage = cmp.Or(c.Bottlerocket.PauseImage, earlier.Bottlerocket.PauseImage)
	c.Bottlerocket.AdminImage = cmp.Or(c.Bottlerocket.AdminImage, earlier.Bottlerocket.AdminImage)
	c.SSHKey = cmp.Or(c.SSHKey, earlier.SSHKey)
	if c.KubernetesLayers == nil {
		c.KubernetesLayers = earlier.KubernetesLayers
	}
	return c
}

// Choose lays a command's choices over the file's own.
func (c *Cluster) Choose(choices Choices) {
	choices.Folder = c.Choices.Folder
	c.Choices = choices
	if choices.CNI != "" && choices.CNI != c.CNI {
		c.CNI, c.At.CNI = choices.CNI, finding.Place{Field: "--cni", Value: string(choices.CNI)}
	}
}

func (n node) choices() Choices {
	fields := n.object(nil, "cni", "imageKubernetesVersion", "kubernetesLayers", "kubeVIPImage", "bottlerocket",
		"machines", "removeNodes", "osPackages", "sshKey", "folder")
	if n.stored != nil {
		n.folder = fields.get("folder").text()
	}
	images := fields.get("bottlerocket").object(nil, "bootstrapImage", "pauseImage", "adminImage")
	choices := Choices{
		CNI:                    CNI(fields.get("cni").choice(string(CNIBridge), string(CNICilium), string(CNINone))),
		ImageKubernetesVersion: fields.get("imageKubernetesVersion").text(),
		KubeVIPImage:           fields.get("kubeVIPImage").text(),
		Bottlerocket: BottlerocketImages{
			BootstrapImage: images.get("bootstrapImage").text(),
			PauseImage:     images.get("pauseImage").text(),
			AdminImage:     images.get("adminImage").text(),
		},
		Machines:    fields.get("machines").texts(),
		RemoveNodes: fields.get("removeNodes").texts(),
		OSPackages:  fields.get("osPackages").text(),
		SSHKey:      fields.get("sshKey").sshKey(),
	}
	for _, path := range fields.get("kubernetesLayers").texts() {
		choices.KubernetesLayers = append(choices.KubernetesLayers, n.beside(path))
	}
	return choices
}

func (n node) texts() (texts []string) {
	for _, item := range n.items() {
		texts = append(texts, item.requiredText("give a name, or delete the item"))
	}
	return texts
}

// Check reports the images that are missing or malformed, under the names of their flags.
func (o BottlerocketImages) Check() (findings finding.List) {
	if o.BootstrapImage == "" {
		findings.Add(finding.Place{Field: "--bottlerocket-bootstrap-image"}.Error("is missing, and Bottlerocket has no kubeadm without this container",
			"name EKS Anywhere's bottlerocket-bootstrap image for Kubernetes "+BottlerocketMinor))
	}
	for _, at := range []finding.Place{
		{Field: "--bottlerocket-bootstrap-image", Value: o.BootstrapImage},
		{Field: "--bottlerocket-pause-image", Value: o.PauseImage},
		{Field: "--bottlerocket-admin-image", Value: o.AdminImage},
	} {
		if _, err := name.ParseReference(at.Value, name.StrictValidation); at.Value != "" && err != nil {
			findings.Add(at.Error("is not the full name of a container image", "write REGISTRY/NAME:TAG, or REGISTRY/NAME@DIGEST"))
		}
	}
	return findings
}
