package cluster

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ingot/ingot/internal/cluster/osimage"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

func TestEveryImageOfTheFileIsListed(t *testing.T) {
	dir := t.TempDir()
	must(t, os.MkdirAll(dir+"/chart/templates", 0o700))
	for name, text := range map[string]string{
		"chart/Chart.yaml":          "{apiVersion: v2, name: shop, version: 1.0.0}",
		"chart/templates/pod.yaml":  "kind: Pod\napiVersion: v1\nmetadata: {name: a}\nspec: {initContainers: [{image: {{ .Values.image }}}]}",
		"chart/templates/hook.yaml": "kind: Pod\napiVersion: v1\nmetadata: {name: b, annotations: {helm.sh/hook: pre-install}}\nspec: {containers: [{image: localhost/hook}]}",
		"chart/templates/test.yaml": "kind: Pod\napiVersion: v1\nmetadata: {name: c, annotations: {helm.sh/hook: test}}\nspec: {containers: [{image: localhost/test}]}",
		"objects.yaml": "kind: Secret\napiVersion: v1\nmetadata: {name: a}\nstringData: {image: SECRET}\n---\n" +
			"kind: Pod\napiVersion: v1\nmetadata: {name: d}\nspec: {containers: [{image: 'web:2'}, {image: 'localhost/shop:1'}]}",
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	p := planFor(t, &State{Name: "edge"}, clusterfile.Choices{KubeVIPImage: "localhost/kube-vip:1"}, "{count: 1", "{count: 3",
		"  clusterNetwork:", "  addOns: {install: [{name: shop, chart: "+dir+"/chart, values: {image: 'localhost/shop:1'}}, {manifest: "+dir+"/objects.yaml}]}\n  clusterNetwork:",
		"/etc/motd, content: hello", "/etc/kubernetes/manifests/a.yaml, content: 'spec: {containers: [{image: localhost/static:1}]}'")
	for _, g := range p.groups {
		g.image.checked = &osimage.Image{Ready: g.image.ready}
		g.image.checked.Manifest.NoteImage("docker.io/library/web:2")
	}
	p.groups[0].image.checked.Manifest.NoteImage("localhost/shop:1")

	findings := p.CheckAddOns(t.Context(), Sources{CacheDir: t.TempDir()})
	got, more := p.ContainerImages(t.Context())
	want := []ContainerImage{
		{"localhost/kube-vip:1", "kube-vip", false},
		{"localhost/static:1", "the static pod /etc/kubernetes/manifests/a.yaml", false},
		{"localhost/hook:latest", "the chart shop 1.0.0", false},
		{"localhost/shop:1", "the chart shop 1.0.0", false},
		{"docker.io/library/web:2", "the manifest " + dir + "/objects.yaml", true},
	}
	if !slices.Equal(got, want) || len(findings)+len(more) > 0 {
		t.Errorf("got %v, %v and %v\nwant %v", got, findings, more, want)
	}
}
