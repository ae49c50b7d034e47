package app

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/redact"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/cluster/osimage"
	"github.com/ingot/ingot/internal/cluster/provider"
	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/store/state"
)

// CheckDryRun is Check for a Plan that is only to be printed. It looks at the files, the images and any store that the request names.
func CheckDryRun(ctx context.Context, request Request) (*Plan, finding.List) {
	plan, findings := loadNew(ctx, request, input.Options{Managed: true})
	if plan.Cluster != nil {
		findings.Add(plan.checkImages(ctx, plan.groups)...)
	}
	if request.Reimage.given() {
		findings.Add(finding.Place{Field: "--reimage"}.Error("cannot be printed, since it would hold each time that the objects are applied",
			"leave it out; if a machine is refused, run this with --kubeconfig in place of --dry-run"))
	}
	return plan, findings
}

// YAML returns the objects that Create would store, in the same order. It says
// what is secret in them, and what applying them leaves undone.
func (p *Plan) YAML(ctx context.Context, say osimage.Say) ([]byte, error) {
	if err := p.reuseSSHKey(say); err != nil {
		return nil, err
	}
	if err := inspectImages(ctx, p.groups, p.Host.Images(), say); err != nil {
		return nil, err
	}
	objects, err := p.objects()
	if err != nil {
		return nil, err
	}
	objects[len(objects)-1].GetAnnotations()[provider.ListedAnnotation] = p.listing(nil)
	inventory := p.inventory()
	for _, note := range slices.Concat(p.Unconfirmed(), p.secretsIn(inventory, objects), p.leftUndone()) {
		say("%s", note)
	}
	return marshal(slices.Concat(inventory, objects))
}

// reuseSSHKey takes the key that an earlier run generated, and makes none. A key
// that differed from one printing to the next would have the workers replaced.
func (p *Plan) reuseSSHKey(say osimage.Say) error {
	if _, err := os.Stat(filepath.Join(p.Cluster.Name, nodesettings.SSHKeyFile+".pub")); err == nil {
		return p.ensureSSHKey(say)
	}
	for _, g := range p.groups {
		if !slices.ContainsFunc(g.Users, func(u clusterfile.User) bool { return len(u.SSHAuthorizedKeys) > 0 }) {
			say("warning: nobody could log in to the nodes of %s, as `ingot renew certificates` must: no key is generated here, so give a user sshAuthorizedKeys", g.Name)
		}
	}
	return nil
}

func (p *Plan) inventory() (objects []client.Object) {
	for _, row := range p.Machines {
		if row.BMC != nil {
			machine, secret := stack.RowBMC(row)
			objects = append(objects, secret, machine)
		}
		objects = append(objects, stack.RowObject(row))
	}
	return objects
}

func (p *Plan) secretsIn(inventory, cluster []client.Object) (notes []string) {
	const advice = ", unencrypted: seal them before they go into a repository"
	if n := countSecrets(inventory); n > 0 {
		notes = append(notes, "the output holds BMC passwords in "+finding.Plural(n, "Secret")+advice)
	}
	if n := countSecrets(cluster); n > 0 {
		notes = append(notes, "the output holds the nodes' files, with any login for a registry or a proxy, in "+finding.Plural(n, "Secret")+advice)
	}
	if i := slices.IndexFunc(p.groups, func(g *group) bool { return redact.URL(g.ready.Source) != g.ready.Source }); i >= 0 {
		notes = append(notes, "the output holds the whole URL of "+redact.URL(p.groups[i].ready.Source)+", with its login or query, outside any Secret")
	}
	if slices.ContainsFunc(p.groups, func(g *group) bool { return g.Steps != nil || len(g.PreKubeadmCommands)+len(g.PostKubeadmCommands) > 0 }) {
		notes = append(notes, "the output holds your own templates or commands, with any password in them, outside any Secret")
	}
	return notes
}

func countSecrets(objects []client.Object) (n int) {
	for _, object := range objects {
		if _, isSecret := object.(*corev1.Secret); isSecret {
			n++
		}
	}
	return n
}

// leftUndone names what Create does to the new cluster itself, and no controller does.
func (p *Plan) leftUndone() (notes []string) {
	file := p.Cluster
	tasks := []string{"writes the kubeconfig, which is in the Secret " + file.Name + "-kubeconfig"}
	if file.CNI == clusterfile.CNICilium {
		tasks = append(tasks, "installs Cilium, without which no node gets Ready")
	}
	if file.LocalStorage || len(file.Install) > 0 {
		tasks = append(tasks, "installs the add-ons")
	}
	if slices.ContainsFunc(p.groups, func(g *group) bool { return len(g.Labels) > 0 }) {
		tasks = append(tasks, "labels the nodes")
	}
	return append(notes, "applied over a running cluster, a template with a new name drains and replaces its group's nodes: see `kubectl diff`",
		"applied where `ingot serve` runs, these objects erase the machines and make them nodes. Then this command, "+
			"with --kubeconfig FILE in place of --dry-run, follows the install and "+strings.Join(tasks, "; "))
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
	dropNulls(fields)
	return yaml.Marshal(fields)
}

// dropNulls spares a GitOps tool a difference, since the API server drops them too.
func dropNulls(fields map[string]any) {
	for name, value := range fields {
		switch value := value.(type) {
		case nil:
			delete(fields, name)
		case map[string]any:
			dropNulls(value)
		}
	}
}
