package redact

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// shortestLine keeps the short lines of a secret, such as "}", from being struck wherever they occur.
const shortestLine = 16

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

	// printedLogin matches a URL's user and password. kubeadm, for one, prints a proxy's.
	printedLogin = regexp.MustCompile(`://[^\s/:@]*:[^\s/]*@`)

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

// Text returns text with Mark for each private key, bootstrap token and login with a password in a URL.
func Text(text string) string {
	text = printedLogin.ReplaceAllString(text, "://"+Mark+"@")
	return keyOrToken.ReplaceAllString(text, Mark)
}

// Values returns text with mark for each of secrets, in the pieces and encodings in which
// programs repeat them. A piece of fewer than shortest bytes stays, since it would garble the text.
func Values(text, mark string, shortest int, secrets ...string) string {
	var echoes []string
	for _, secret := range secrets {
		for _, piece := range piecesOf(secret) {
			if len(piece) >= max(shortest, 1) {
				quoted, padded := strconv.Quote(piece), base64.StdEncoding.EncodeToString([]byte(piece))
				echoes = append(echoes, piece, quoted[1:len(quoted)-1], padded, strings.TrimRight(padded, "="),
					url.QueryEscape(piece), url.PathEscape(piece))
			}
		}
	}
	// A short one must not break up a long one that has it inside.
	slices.SortFunc(echoes, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	for _, echo := range slices.Compact(echoes) {
		text = strings.ReplaceAll(text, echo, mark)
	}
	return text
}

// piecesOf returns a secret, its long lines, and the secret parts that it has as a URL.
func piecesOf(secret string) []string {
	pieces := []string{secret}
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= shortestLine {
			pieces = append(pieces, line)
		}
	}
	if !strings.Contains(secret, "://") {
		secret = "//" + secret // A proxy may be given without a scheme.
	}
	address, err := url.Parse(secret)
	if err != nil {
		return pieces
	}
	if password, has := address.User.Password(); has {
		pieces = append(pieces, password, address.User.Username()+":"+password)
	}
	for _, values := range address.Query() {
		pieces = append(pieces, values...)
	}
	return pieces
}
