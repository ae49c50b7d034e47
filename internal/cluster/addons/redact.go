package addons

import (
	"github.com/ingot/ingot/internal/base/redact"
)

// shortestSecret keeps such values as "a" from garbling an error.
const shortestSecret = 4

// redacted is an error without the texts in the user's values, any of which may be a secret.
type redacted struct {
	error
	values []values
}

func (r redacted) Unwrap() error { return r.error }

func (r redacted) Error() string {
	var secrets []string
	for _, layer := range r.values {
		secrets = appendTexts(secrets, layer)
	}
	return redact.Values(r.error.Error(), "[a value]", shortestSecret, secrets...)
}

// appendTexts adds each text of a tree.
func appendTexts(texts []string, tree any) []string {
	switch tree := tree.(type) {
	case values:
		for _, value := range tree {
			texts = appendTexts(texts, value)
		}
	case []any:
		for _, value := range tree {
			texts = appendTexts(texts, value)
		}
	case string:
		texts = append(texts, tree)
	}
	return texts
}
