// Package redact takes secrets out of text that is shown, logged or stored in the open.
package redact

import "strings"

const registryScheme = "oci://"

// URL returns source without the credentials and query string of a URL.
func URL(source string) string {
	scheme, rest, isURL := strings.Cut(source, "://")
	if !isURL {
		return source
	}
	if name, digest, pinned := strings.Cut(rest, "@sha256:"); pinned && scheme+"://" == registryScheme && strings.Trim(digest, "0123456789abcdef") == "" {
		return URL(registryScheme+name) + "@sha256:" + digest
	}
	// A parser is no help: a password with a bare "/", "?" or "#" in it passes
	// for a path or a query. So all before the last "@" may be secret.
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		switch before := rest[:at]; {
		case strings.ContainsAny(before, "?#"):
			rest = "..." // what follows may be the rest of a query
		case strings.Contains(before, "/"):
			rest = "..." + rest[at:]
		default:
			rest = rest[at+1:]
		}
	}
	if end := strings.IndexAny(rest, "?#"); end >= 0 {
		rest = rest[:end]
	}
	return scheme + "://" + rest
}
