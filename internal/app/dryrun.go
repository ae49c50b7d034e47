package app

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/cluster"
	"github.com/ingot/ingot/internal/cluster/addons"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/store/inventory"
	"github.com/ingot/ingot/internal/store/state"
)

// CheckDryRun is Check for a Plan that is only to be printed. It looks at the files, the images and any store that the request names.
func CheckDryRun(ctx context.Context, request Request) (*Plan, finding.List) {
	// A dry run that names no store stands for any.
	p := &Plan{Request: request, seen: snapshot{State: &cluster.State{}}}
	var findings finding.List
	var err error
	if request.Location == (state.Location{}) {
		p.Cluster, findings = clusterfile.ReadFile(request.ClusterFile)
	} else if p, findings, err = open(ctx, request); err != nil {
		return p, finding.List{finding.Place{}.Error(err.Error(), "")}
	}
	if request.Reimage.given() {
		findings.Add(finding.Place{Field: "--reimage"}.Error("cannot be printed, since it would hold each time that the objects are applied",
			"leave it out; the Cluster's status tells what to do if a machine is refused"))
	}
	if findings = p.loadNew(findings, true); p.order == nil {
		return p, findings
	}
	findings.Add(p.inspect(ctx)...)
	if !findings.HasErrors() {
		findings.Add(p.order.Decide(ctx)...)
		findings.Add(addons.AttachLocal(ctx, p.Cluster)...)
	}
	return p, findings
}

// YAML returns the objects that Create would store, and says what applying them does. Every
// password is in a Secret, and those are left out unless withSecrets is set.
func (p *Plan) YAML(withSecrets bool, say func(format string, args ...any)) ([]byte, error) {
	if err := p.reuseSSHKey(say); err != nil {
		return nil, err
	}
	// Wherever these are applied, another cluster may have a config of the same name.
	isGeneral := func(config clusterfile.Reference) bool { return !strings.HasPrefix(config.Name, p.Cluster.Name) }
	documents, secrets, err := p.stored(isGeneral)
	if err != nil {
		return nil, err
	}
	var objects []client.Object
	for _, row := range p.Machines {
		if row.BMC != nil {
			machine, secret := inventory.RowBMC(row)
			objects, secrets = append(objects, machine), append(secrets, secret)
		}
		objects = append(objects, inventory.RowObject(row))
	}
	// The Cluster is last, so that all that it needs is there before it.
	for _, document := range slices.Backward(documents) {
		objects = append(objects, cluster.ObjectOf(document, stack.Namespace))
	}
	var names []string
	for _, secret := range secrets {
		names = append(names, secret.Name)
		if withSecrets {
			objects = slices.Insert(objects, 0, client.Object(secret))
		}
	}
	p.describeOutput(names, withSecrets, say)
	return marshal(objects)
}

func (p *Plan) describeOutput(secrets []string, withSecrets bool, say func(format string, args ...any)) {
	for _, note := range p.Unconfirmed() {
		say("these objects %s", note)
	}
	switch count := finding.Plural(len(secrets), "Secret"); {
	case len(secrets) == 0:
	case withSecrets:
		say("the output holds passwords and local files in %s, unencrypted: seal them before they go into a repository", count)
	default:
		say("warning: the cluster also needs %s with its passwords and local files, such as %s; --show-secrets prints them", count, secrets[0])
	}
	paths := sets.New(p.Cluster.Choices.KubernetesLayers...)
	for _, g := range p.Cluster.Groups() {
		if filepath.IsAbs(g.OSImageURL) {
			paths.Insert(g.OSImageURL)
		}
	}
	for _, path := range sets.List(paths) {
		say("warning: `ingot serve` must be able to read this host's %s, and in Kubernetes needs it in an --allow-files folder", path)
	}
	say("applied where `ingot serve` runs, these objects erase the machines and make them a cluster; `ingot get kubeconfig %s` then gives the way in", p.Cluster.Name)
}

// reuseSSHKey takes the key that an earlier run generated, and makes none.
func (p *Plan) reuseSSHKey(say func(format string, args ...any)) error {
	if _, err := os.Stat(filepath.Join(p.Cluster.Name, nodesettings.SSHKeyFile+".pub")); err == nil {
		return p.ensureSSHKey(say)
	}
	hasKey := func(u clusterfile.User) bool { return len(u.SSHAuthorizedKeys) > 0 }
	for _, g := range p.Cluster.Groups() {
		if !slices.ContainsFunc(g.Users, hasKey) && p.Cluster.Choices.SSHKey == "" {
			say("warning: nobody could log in to the nodes of %s, as `ingot renew certificates` must: no key is generated here, so give a user sshAuthorizedKeys", g.Name)
		}
	}
	return nil
}

func marshal(objects []client.Object) ([]byte, error) {
	scheme, err := state.Scheme()
	if err != nil {
		return nil, err
	}
	documents := make([][]byte, len(objects))
	for i, object := range objects {
		if documents[i], err = marshalOne(object, scheme); err != nil {
			return nil, fmt.Errorf("printing %s: %w", object.GetName(), err)
		}
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

func marshalOne(object client.Object, scheme *runtime.Scheme) ([]byte, error) {
	kind, err := apiutil.GVKForObject(object, scheme)
	if err != nil {
		return nil, err
	}
	object.GetObjectKind().SetGroupVersionKind(kind)
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return nil, err
	}
	delete(fields, "status")
	// A GitOps tool would see a difference, since the API server sets the first and drops the second.
	unstructured.RemoveNestedField(fields, "metadata", "creationTimestamp")
	unstructured.RemoveNestedField(fields, "spec", "bmcRef", "apiGroup")
	return yaml.Marshal(fields)
}
