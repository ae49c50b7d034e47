package addons

import (
	"regexp"
	"testing"
)

// FuzzManifest holds the errors to fixed words, since a manifest may be a Secret.
func FuzzManifest(f *testing.F) {
	f.Add([]byte(openKubeSystem + "---\n# nothing\n---\nnull\n"))
	f.Add([]byte(`{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": 1}}]}`))
	f.Add([]byte("a: SECRET\n b: c\n"))
	fixedWords := regexp.MustCompile(`^document \d+ is not (YAML(, at its line \d+)?|a Kubernetes object with an apiVersion, a kind and a metadata\.name)$`)
	f.Fuzz(func(t *testing.T, text []byte) {
		var m manifest
		if err := m.add(text); err != nil && !fixedWords.MatchString(err.Error()) {
			t.Errorf("got the error %q", err)
		}
		for _, object := range m.objects {
			if object.GetKind() == "" || object.GetName() == "" {
				t.Errorf("took %v", object)
			}
		}
	})
}
