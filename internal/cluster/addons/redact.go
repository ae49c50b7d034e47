package addons

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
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
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	text := r.error.Error()
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, "[a value]")
	}
	return text
}

// appendTexts adds each text of a tree in the forms in which errors show it.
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
		if quoted := strconv.Quote(tree); len(tree) >= shortestSecret {
			texts = append(texts, tree, quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(tree)))
		}
	}
	return texts
}
