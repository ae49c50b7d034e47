package bmc

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ingot/ingot/internal/base/redact"
)

// Reason is the kind of a failure. Conditions carry it too.
type Reason string

// The reasons.
const (
	Unreachable    Reason = "Unreachable"
	Slow           Reason = "Slow"
	Busy           Reason = "Busy"
	NoLogin        Reason = "NoLogin"
	LoginRefused   Reason = "LoginRefused"
	RequestRefused Reason = "RequestRefused"
	RequestIgnored Reason = "RequestIgnored"
	Unsupported    Reason = "Unsupported"
	// CertificateChanged is for a pinned certificate, and CertificateRefused for one that a CA must vouch for.
	CertificateChanged Reason = "CertificateChanged"
	CertificateRefused Reason = "CertificateRefused"
)

// isFinal reports whether a failure rules out another try, in any protocol. The protocols share
// their accounts, which lock after a few wrong logins, and a stranger must get no login at all.
func (r Reason) isFinal() bool {
	return r == LoginRefused || r == CertificateChanged || r == CertificateRefused
}

const (
	cannotBeReached = "cannot be reached"
	restartFix      = "restart the BMC from its web page, and update its firmware if that does not help"
	// maxQuote bounds how much of a BMC's own words a message repeats.
	maxQuote = 200
)

// Error is one failure of one BMC. It never holds a password.
type Error struct {
	Reason Reason
	Host   string
	// Problem completes a sentence whose subject is the BMC.
	Problem string
	Fix     string
}

func (e *Error) Error() string { return fmt.Sprintf("the BMC at %s %s; %s", e.Host, e.Problem, e.Fix) }

// reasonOf returns "" for an error that is not the BMC's.
func reasonOf(err error) Reason {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Reason
	}
	return ""
}

func (b BMC) fail(reason Reason, problem, fix string) error {
	return &Error{Reason: reason, Host: b.Host(), Problem: problem, Fix: fix}
}

func (b BMC) unreachable(way, cause string) error {
	fix := "check bmc_ip, the cable of the management port and this host's route to it, and that Redfish or IPMI over LAN is enabled in the BMC"
	if b.IsPinned() && b.protocols()[0] == byRedfish && b.tries(byIPMI) {
		fix += "; a BMC with a pinned certificate is asked by IPMI in its place only if bmc_ip is an ipmi:// URL"
	}
	return b.fail(Unreachable, fmt.Sprintf("%s by %s (%s)", cannotBeReached, way, b.quote(cause)), fix)
}

func (b BMC) slow(way string) error {
	return b.fail(Slow, "is there, but did not answer in time by "+way, "try again in a minute, or "+restartFix)
}

func (b BMC) busy(way, words string) error {
	return b.fail(Busy, fmt.Sprintf("is not ready for a request by %s (%s)", way, b.quote(words)),
		"try again in a minute, close its other sessions, or "+restartFix)
}

func (b BMC) loginRefused(way string) error {
	return b.fail(LoginRefused, fmt.Sprintf("refused the login of the user %q by %s", b.username, way),
		"correct bmc_username and bmc_password, and check in the BMC that the account is enabled, not locked, and an administrator")
}

func (b BMC) requestRefused(way, words string) error {
	return b.fail(RequestRefused, fmt.Sprintf("refused a request by %s (%s)", way, b.quote(words)),
		"check that the account is an administrator; if it is, "+restartFix)
}

// quote makes a BMC's words fit for a message. Some BMCs repeat what they were sent.
func (b BMC) quote(words string) string {
	words = redact.Values(words, redact.Mark, 1, b.password.Reveal())
	words = strings.Join(strings.Fields(words), " ")
	return fmt.Sprintf("%.*s", maxQuote, words)
}
