// Package yamltext writes users' text into YAML that a template engine reads
// first: Go's for a Tinkerbell template, and Jinja for cloud-init.
package yamltext

import (
	"strconv"
	"strings"
)

// Quote returns text as a double-quoted YAML scalar with no opening brace in it,
// so that neither engine finds anything to run.
func Quote(text string) string {
	return strings.ReplaceAll(strconv.QuoteToASCII(text), "{", `\x7b`)
}
