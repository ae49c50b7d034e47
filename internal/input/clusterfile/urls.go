package clusterfile

import (
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/redact"
)

// NoImageFix is the remedy for NodeGroup.NoImage.
const NoImageFix = "run `ingot image build -o node.img.zst` beside this file, and write osImageURL: node.img.zst"

const ociScheme = "oci://"

var (
	hasScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*:/`)
	webScheme = regexp.MustCompile(`(?i)^https?://`)
	// plainURL has nothing that iPXE would expand or split.
	plainURL = regexp.MustCompile(`^[\w.~:/@%+=,\[\]-]+$`)
)

// image is an osImageURL.
type image struct {
	source string
	at     finding.Place
	// faulty says that an error explains why there is no source.
	faulty bool
}

// urlPlace quotes a URL without its login and query, which may be secrets.
func (n node) urlPlace() finding.Place { return n.placeShowing(redact.Address(n.place().Value)) }

func isWebURL(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Hostname() != ""
}

func (n node) image() image {
	const fix = "give an http, https or oci URL, or the path of a file on this machine"
	text, at := n.text(), n.urlPlace()
	fault := func(problem, fix string) image {
		n.report(at.Error(problem, fix))
		return image{at: at, faulty: true}
	}
	if path, ok := strings.CutPrefix(text, "file:///"); ok {
		text = "/" + path
	}
	switch {
	case text == "":
		return image{at: at, faulty: !n.blank()}
	case strings.ContainsFunc(text, unicode.IsControl):
		return fault("has a line break or another control character", fix)
	case strings.ContainsAny(text[:1], "~$<"):
		return fault("starts with a placeholder, which Ingot does not expand", fix)
	case strings.HasPrefix(strings.ToLower(text), ociScheme):
		if _, err := name.ParseReference(text[len(ociScheme):], name.StrictValidation); err != nil {
			return fault("does not name an image in a registry", "write oci://HOST/REPOSITORY:TAG, with no login")
		}
		return image{source: ociScheme + text[len(ociScheme):], at: n.place()}
	case hasScheme.MatchString(text) && !isWebURL(text):
		return fault("is not a URL that Ingot can fetch", fix)
	case hasScheme.MatchString(text):
		// Others tell a URL from a path by its lower-case scheme.
		scheme, rest, _ := strings.Cut(text, ":")
		return image{source: strings.ToLower(scheme) + ":" + rest, at: at}
	case redact.HasLogin(text):
		return fault("looks like a URL, but does not start with http:// or https://", fix)
	}
	return image{source: n.beside(text), at: at}
}

func (n node) hookURL() (string, finding.Place) {
	text, at := n.text(), n.urlPlace()
	if text != "" && (!isWebURL(text) || !plainURL.MatchString(text) || strings.Contains(text, "@")) {
		n.report(at.Error("is not the plain http or https URL of a folder", "give the folder that holds what `ingot hookos build -o` writes, with no login, query or space"))
		return "", at
	}
	return text, at
}
