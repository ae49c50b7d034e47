package workflows

import (
	"regexp"
	"strings"
	"unicode"
)

// hiddenMark stands where a secret was.
const hiddenMark = "(hidden)"

// printedSecret matches what a machine may print that would let a reader into
// the cluster. Output comes in pieces, so a line of a key must match by itself.
var printedSecret = regexp.MustCompile(strings.Join([]string{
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
var printedLogin = regexp.MustCompile(`://[^\s/:@]*:[^\s/]*@`)

// presentable returns a machine's text without secrets, and without the control
// characters that would act on the user's terminal.
func presentable(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
	text = printedLogin.ReplaceAllString(text, "://"+hiddenMark+"@")
	return printedSecret.ReplaceAllString(text, hiddenMark)
}
