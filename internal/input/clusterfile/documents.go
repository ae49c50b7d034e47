package clusterfile

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/ingot/ingot/internal/base/finding"
)

const (
	apiVersion = "anywhere.eks.amazonaws.com/v1alpha1"

	kindCluster    = "Cluster"
	kindDatacenter = "TinkerbellDatacenterConfig"
	kindMachine    = "TinkerbellMachineConfig"
	kindTemplate   = "TinkerbellTemplateConfig"
	kindOIDC       = "OIDCConfig"
	kindAWSIAM     = "AWSIamConfig"

	// maxSuggestions is how many names a dangling reference is compared with.
	maxSuggestions = 20
)

var (
	ownKinds       = []string{kindCluster, kindDatacenter, kindMachine, kindTemplate, kindOIDC}
	companionKinds = []string{kindAWSIAM, "FluxConfig", "GitOpsConfig"}
	// metadataFields are those of every Kubernetes object, as kubectl prints it.
	metadataFields = []string{
		"name", "namespace", "labels", "annotations", "creationTimestamp", "finalizers", "generation",
		"managedFields", "ownerReferences", "resourceVersion", "uid",
	}
)

// document is one object of a kind that Ingot reads.
type document struct {
	kind, name     string
	kindAt, nameAt node
	spec           node
	referenced     bool
	// machines is what a TinkerbellMachineConfig says, read once however many groups use it.
	machines *NodeGroup
	// steps is what a TinkerbellTemplateConfig says, likewise.
	steps func() *Steps
}

func (r *reader) addDocument(y *yaml.Node) {
	root := node{reader: r}.child("", y, y.Line)
	if root.yaml == nil {
		return
	}
	if !root.is(yaml.MappingNode) {
		r.findings.Add(r.at(y.Line).Error("this is not a cluster file's YAML, which has lines such as \"kind: Cluster\"", "check that -f names the cluster file, which `ingot generate clusterconfig NAME` writes"))
		return
	}
	// The fields of other kinds are not ours to judge.
	root.muted = true
	kindAt := root.object(nil, "kind").get("kind")
	root.muted, kindAt.muted = false, false
	kind := kindAt.requiredText("say which kind of object this is: " + strings.Join(ownKinds, ", "))
	if kind == "" {
		return
	}
	if !slices.Contains(ownKinds, kind) {
		meant, near := finding.Nearest(kind, slices.Concat(ownKinds, companionKinds))
		if !slices.Contains(ownKinds, meant) {
			fix := ignoredFix
			if near && meant != kind {
				fix = "did you mean " + meant + "?"
			}
			r.findings.Add(kindAt.place().Warning("Ingot does not act on this kind, so the document is ignored", fix))
			return
		}
		kindAt.fail("is not a kind", "did you mean "+meant+"?")
		kind = meant
	}

	root.lenient = kind == kindMachine || kind == kindTemplate
	top := root.object(nil, "apiVersion", "kind", "metadata", "spec", "status")
	if version := top.get("apiVersion"); version.text() != apiVersion {
		version.fail("is not that of EKS Anywhere's "+kind, "write apiVersion: "+apiVersion)
	}
	// Every document repeats the Cluster's namespace, and one warning is enough.
	var unused []unusedField
	if kind == kindCluster {
		unused = unusedInMetadata
	}
	metadata := top.get("metadata").object(unused, metadataFields...)
	d := &document{kind: kind, kindAt: kindAt, nameAt: metadata.get("name"), spec: top.get("spec")}
	d.steps = sync.OnceValue(func() *Steps { return readSteps(d.spec) })
	d.name = d.nameAt.requiredText("name the " + kind)
	for _, earlier := range r.documents {
		if earlier.kind == kind && (kind == kindCluster || earlier.name == d.name) {
			d.nameAt.fail(fmt.Sprintf("repeats the %s on line %d", kind, earlier.kindAt.line), "a file holds one Cluster, and one object of each other kind and name: delete or rename this one")
			return
		}
	}
	r.documents = append(r.documents, d)
}

// follow returns the name in a {kind, name} reference, and the document that it
// names or, failing that, was probably meant to name. That is nil if there is none.
func (r *reader) follow(reference node, kind string) (nameAt node, target *document) {
	nameAt = reference.referenceName(kind)
	name := nameAt.requiredText("give the name of a " + kind + " in this file")
	if name == "" {
		return nameAt, nil
	}
	target, fix := r.find(kind, name)
	if fix != "" && !r.unreadable {
		nameAt.fail("names no "+kind+" in this file", fix)
	}
	return nameAt, target
}

func (n node) referenceName(kind string) node {
	fields := n.object(nil, "kind", "name")
	if given := fields.get("kind").text(); given != "" && given != kind {
		fields.get("kind").fail("is not a kind that bare metal uses here", "write kind: "+kind)
	}
	return fields.get("name")
}

// find returns the document with a name. If there is none it returns a fix, and
// the document with the nearest name, so that its faults are found in this run too.
func (r *reader) find(kind, name string) (target *document, fix string) {
	var names []string
	for _, d := range r.documents {
		if d.kind != kind {
			continue
		}
		if d.name == name {
			d.referenced = true
			return d, ""
		}
		if d.name != "" && len(names) < maxSuggestions {
			names = append(names, d.name)
		}
	}
	if meant, near := finding.Nearest(name, names); near {
		target, _ = r.find(kind, meant)
		return target, "did you mean " + meant + "?"
	}
	fix = "add one with that name, below a line of ---"
	if len(names) > 0 {
		fix += ", or use one of " + strings.Join(names, ", ")
	}
	return nil, fix
}

func (r *reader) reportUnreferenced() {
	for _, d := range r.documents {
		if !d.referenced && d.kind != kindCluster {
			r.findings.Add(d.nameAt.place().Warning("nothing in the Cluster refers to this "+d.kind+", so it is ignored", "refer to it, or delete it"))
		}
	}
}
