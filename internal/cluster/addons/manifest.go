package addons

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// syntaxLine is the part of a parser's error that cannot hold a secret.
var syntaxLine = regexp.MustCompile(`line \d+`)

// manifest is objects to apply.
type manifest struct {
	title string
	// namespace is for the objects that name none.
	namespace string
	objects   []*unstructured.Unstructured
}

func builtIn(title string, text []byte) *manifest {
	m := &manifest{title: title, namespace: metav1.NamespaceDefault}
	if err := m.complete(m.add(text)); err != nil {
		panic(err)
	}
	return m
}

func (m *manifest) String() string { return m.title }

// addPath takes a folder's files by name, and not its subfolders, as kubectl does.
func (m *manifest) addPath(path string) error {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return m.addFile(path)
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(entry.Name())) {
			err = errors.Join(err, m.addFile(filepath.Join(path, entry.Name())))
		}
	}
	return err
}

func (m *manifest) addFile(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := readAll(file)
	if err == nil {
		err = m.add(text)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Base(path), err)
	}
	return nil
}

func (m *manifest) add(text []byte) error {
	documents := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096)
	for number := 1; ; number++ {
		var document runtime.RawExtension
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && syntaxLine.MatchString(err.Error()):
			return fmt.Errorf("document %d is not YAML, at its %s", number, syntaxLine.FindString(err.Error()))
		case err != nil:
			return fmt.Errorf("document %d is not YAML", number)
		case len(document.Raw) == 0:
		case !m.addObject(document.Raw):
			return fmt.Errorf("document %d is not a Kubernetes object with an apiVersion, a kind and a metadata.name", number)
		}
	}
}

// addObject drops the decoder's error, which quotes the whole document.
func (m *manifest) addObject(text []byte) bool {
	var objects []unstructured.Unstructured
	switch decoded, _ := runtime.Decode(unstructured.UnstructuredJSONScheme, text); decoded := decoded.(type) {
	case *unstructured.Unstructured:
		objects = append(objects, *decoded)
	case *unstructured.UnstructuredList:
		objects = decoded.Items
	default:
		return false
	}
	for _, object := range objects {
		if object.GetAPIVersion() == "" || object.GetKind() == "" || object.GetName() == "" {
			return false
		}
		m.objects = append(m.objects, &object)
	}
	return true
}

// complete puts first what other objects need, unless reading has ended in err.
func (m *manifest) complete(err error) error {
	if err == nil && len(m.objects) == 0 {
		return errors.New("it holds no Kubernetes object")
	}
	early := map[string]int{"Namespace": 2, "CustomResourceDefinition": 2, "ServiceAccount": 1}
	slices.SortStableFunc(m.objects, func(a, b *unstructured.Unstructured) int { return early[b.GetKind()] - early[a.GetKind()] })
	return err
}

func (m *manifest) apply(ctx context.Context, t *target) error {
	if m.namespace != metav1.NamespaceDefault {
		if err := t.ensureNamespace(ctx, m.namespace); err != nil {
			return err
		}
	}
	kinds := t.in(m.namespace).mapper
	for _, object := range m.objects {
		if err := m.applyObject(ctx, t, kinds, object.DeepCopy()); err != nil {
			return fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

func (m *manifest) applyObject(ctx context.Context, t *target, kinds meta.RESTMapper, object *unstructured.Unstructured) error {
	kind := object.GroupVersionKind()
	mapping, err := kinds.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		object.SetNamespace("")
	} else if object.GetNamespace() == "" {
		object.SetNamespace(m.namespace)
	}
	_, err = t.objects.Resource(mapping.Resource).Namespace(object.GetNamespace()).Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: "ingot", Force: true})
	// The API server quotes what it cannot read.
	if _, refused := errors.AsType[*apierrors.StatusError](err); refused && kind.Kind == "Secret" && patienceWith(err) == 0 {
		return errors.New("the API server refuses it; `kubectl apply --server-side --dry-run=server` tells why")
	}
	return err
}

// text returns the objects as one stream of JSON, which add reads.
func (m *manifest) text() (stream []byte, err error) {
	for _, object := range m.objects {
		text, err := object.MarshalJSON()
		if err != nil {
			return nil, err
		}
		stream = append(stream, text...)
	}
	return stream, nil
}
