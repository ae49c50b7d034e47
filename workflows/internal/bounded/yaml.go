package bounded

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

const maxKeys = 1000

// UnmarshalYAML is yaml.Unmarshal in bounded time. That compares each key of a
// mapping with every other, and makes a message for each pair that is the same.
func UnmarshalYAML(text []byte, into any) error {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return err
	}
	if err := checkKeys(&document); err != nil {
		return err
	}
	return document.Decode(into)
}

func checkKeys(node *yaml.Node) error {
	type key struct {
		kind yaml.Kind
		text string
	}
	seen := map[key]bool{}
	for i, child := range node.Content {
		if err := checkKeys(child); err != nil {
			return err
		}
		// A mapping's keys and values take turns.
		if node.Kind != yaml.MappingNode || i%2 == 1 {
			continue
		}
		if seen[key{child.Kind, child.Value}] {
			return fmt.Errorf("yaml: line %d: the key %q is given twice", child.Line, child.Value)
		}
		if len(seen) == maxKeys {
			return fmt.Errorf("yaml: line %d: a mapping has more than %d keys", node.Line, maxKeys)
		}
		seen[key{child.Kind, child.Value}] = true
	}
	return nil
}
