package redact

import (
	"regexp"
	"strings"
)

var (
	// A name's words are set apart by a sign or by a capital.
	secretName = regexp.MustCompile(`(?i:passw|passphrase|secret|token|credential|authorization|` +
		`(^|[_.-])(pass|key|apikey|auth)$|[_.-]pwd$)|[a-z0-9](Pass|Pwd|Key|Auth)$`)

	// keyOrToken matches what would let a reader into a cluster. A machine's
	// output comes in pieces, so a line of a key must match by itself.
	keyOrToken = regexp.MustCompile(strings.Join([]string{
		// A bootstrap token, and the key to the uploaded certificates.
		`\b[a-z0-9]{6}\.[a-z0-9]{16}\b`,
		`(?:--certificate-key[ =]|certificate key:\s+|certificateKey: "?)[0-9a-f]{64}`,
		// A private key: from its start, its last line, and any line between.
		`(?s:-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$))`,
		`[A-Za-z0-9+/=]+\s+-----END [A-Z ]*PRIVATE KEY-----`,
		`(?m:^ *[A-Za-z0-9+/=]{64,}$)`,
		// PEM in base64, as a kubeconfig has it.
		`LS0tLS1CRUdJTi[A-Za-z0-9+/=]+`,
	}, "|"))

	loginOrQuery = regexp.MustCompile(strings.Join([]string{
		// A login may be a token alone, and a password may hold a bare slash.
		`://(?:[^\s/]*|[^\s/:@]*:\S*)@`,
		// A proxy may be given without a scheme.
		`[^\s/:@]:\S*@(?:[\w.-]+|\[[0-9a-fA-F:.]+\]):\d+\b`,
		`://\S*\?\S`,
	}, "|"))
	imageDigest = regexp.MustCompile(`@sha256:[0-9a-f]+\b`)
)

// IsSecretName reports whether the name of a variable or a setting says that its value is a secret.
func IsSecretName(name string) bool { return secretName.MatchString(name) }

// HoldsSecret reports whether text has in it a URL with a login or a query, a
// user:password@host:port, a private key or a bootstrap token.
func HoldsSecret(text string) bool {
	// The "@" before an image's digest does not end a login.
	return keyOrToken.MatchString(text) || loginOrQuery.MatchString(imageDigest.ReplaceAllString(text, ""))
}
