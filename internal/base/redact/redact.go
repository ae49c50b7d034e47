// Package redact takes secrets out of text that is shown, logged or stored in the open.
package redact

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
)

// Mark stands where a secret was.
const Mark = "(hidden)"

const registryScheme = "oci://"

var (
	webScheme     = regexp.MustCompile(`(?i)^https?://`)
	leadingLogin  = regexp.MustCompile(`(?s)^[^/]*:.*@`)
	loginPassword = regexp.MustCompile(`:[^:/@]*@`)
)

// URL returns source without the credentials and query string of a URL. Text
// without a scheme is taken for a path. Stored digests depend on the result.
func URL(source string) string {
	scheme, rest, isURL := strings.Cut(source, "://")
	if !isURL {
		return source
	}
	name, digest, pinned := strings.Cut(rest, "@sha256:")
	if pinned && scheme+"://" == registryScheme && strings.Trim(digest, "0123456789abcdef") == "" {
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

// Address is like URL for text that nothing has checked yet, in which the scheme
// may be mistyped or left out. It returns "" if no part is safe to show.
func Address(text string) string {
	shown, query, _ := strings.Cut(text, "?")
	if strings.Contains(query, "@") {
		return "" // Either a password holds "?", or a query holds "@".
	}
	if HasLogin(text) {
		shown = webScheme.FindString(text) + shown[strings.LastIndex(shown, "@")+1:]
	}
	return URL(shown)
}

// HasLogin reports whether text is a URL with a login, even if its scheme is left out.
func HasLogin(text string) bool { return leadingLogin.MatchString(text) }

// Password returns a well-formed URL without its password, but with its user.
// The names of stored Secrets depend on the result.
func Password(address string) string { return loginPassword.ReplaceAllString(address, "@") }

// URLError returns err without the URL that net/http and net/url put in their errors, query and all.
func URLError(err error) error {
	if strings.Contains(err.Error(), "failed to parse Location header") {
		return errors.New("the server redirects to an invalid URL")
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}
