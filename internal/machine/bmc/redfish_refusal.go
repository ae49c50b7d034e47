package bmc

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// notYetIDs are the messages with which BMCs put a request off, whatever status they give it.
var notYetIDs = []string{
	// These are DMTF's.
	"ActionParameterValueConflict", "ResourceInStandby", "ResourceInUse", "ResourceNotReady",
	"ServiceInUnknownState", "ServiceTemporarilyUnavailable", "SessionLimitExceeded",
	// These are from HPE's iLO, the first for a login when all sessions are taken.
	"CreateLimitReachedForResource", "InvalidOperationForSystemState", "UnableToModifyDuringSystemPOST",
	// Dell's iDRAC has no free session, or is still gathering its data.
	"RAC0218", "SYS518",
	// It has another job to finish first.
	"RAC0679", "LC068",
}

var (
	// notYetWords are for the vendors who say so under an ID as vague as GeneralError.
	notYetWords = regexp.MustCompile(`(?i)\b(busy|not (yet )?ready|in progress|in transition|temporarily|` +
		`maximum number of (user )?sessions|(try again|retry) (later|in|after)|(power|current|system) state)\b`)
	licenceWords = regexp.MustCompile(`(?i)licen[cs]e`)
)

// refusal is a Redfish answer that is no success.
type refusal struct {
	status int
	// messages has the most exact first. It is empty if the answer is not in Redfish's form.
	messages []message
}

type message struct {
	ID   string `json:"MessageId"`
	Text string `json:"Message"`
	// Args and Properties name a parameter where Text does not.
	Args       json.RawMessage `json:"MessageArgs"`
	Properties json.RawMessage `json:"RelatedProperties"`
}

func newRefusal(status int, body []byte) *refusal {
	var answer struct {
		Error struct {
			Code, Message string
			Details       json.RawMessage `json:"@Message.ExtendedInfo"`
		}
	}
	_ = json.Unmarshal(body, &answer) // Without a body, the status says all.
	r := &refusal{status: status}
	// Some BMCs give a single message without a list around it.
	if json.Unmarshal(answer.Error.Details, &r.messages) != nil {
		var only message
		if json.Unmarshal(answer.Error.Details, &only) == nil {
			r.messages = []message{only}
		}
	}
	if general := (message{ID: answer.Error.Code, Text: answer.Error.Message}); general.ID+general.Text != "" {
		r.messages = append(r.messages, general)
	}
	return r
}

// Error repeats nothing of an answer that is not Redfish's, which may hold the
// request in an encoding that quote cannot see through.
func (r *refusal) Error() string {
	words := http.StatusText(r.status)
	if len(r.messages) > 0 {
		words = cmp.Or(r.messages[0].Text, r.messages[0].ID, words)
	}
	return fmt.Sprintf("HTTP %d: %s", r.status, words)
}

func hasStatus(err error, statuses ...int) bool {
	answer, refused := errors.AsType[*refusal](err)
	return refused && slices.Contains(statuses, answer.status)
}

// hasID ignores the registry and the version with which an ID begins.
func (r *refusal) hasID(ids ...string) bool {
	return slices.ContainsFunc(r.messages, func(m message) bool {
		return slices.Contains(ids, m.ID[strings.LastIndex(m.ID, ".")+1:])
	})
}

func (r *refusal) says(words *regexp.Regexp) bool {
	return slices.ContainsFunc(r.messages, func(m message) bool {
		return words.MatchString(fmt.Sprintf("%s %s %s %s", m.ID, m.Text, m.Args, m.Properties))
	})
}

func (r *refusal) meansNotYet() bool {
	switch r.status {
	case http.StatusConflict, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return true
	case http.StatusUnauthorized, http.StatusForbidden:
		// A locked account is told to try again later too, and must not.
		return r.hasID(notYetIDs...)
	}
	return r.hasID(notYetIDs...) || r.says(notYetWords)
}

func (r *refusal) lacksLicence() bool {
	return r.status != http.StatusUnauthorized && r.says(licenceWords)
}

// meansWrongLogin is for the answer to a login, where it is not always 401. HPE's iLO gives 400.
func (r *refusal) meansWrongLogin() bool {
	if r.hasID("UnauthorizedLoginAttempt", "ResourceAtUriUnauthorized", "Unauthorized") {
		return true
	}
	return r.status == http.StatusForbidden && !r.lacksLicence() && !r.meansNotYet()
}

// explain turns a request's failure into an *Error.
func (c *redfishClient) explain(err error) error {
	if err == nil {
		return nil
	}
	if fault := c.bmc.certificateFault(err); fault != nil {
		return fault
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return c.bmc.unanswered(c.way, failed)
	}
	answer, refused := errors.AsType[*refusal](err)
	switch {
	case refused && answer.lacksLicence():
		return c.bmc.fail(Unsupported, fmt.Sprintf("lacks a licence for %s (%s)", c.way, c.bmc.quote(answer.Error())),
			"enable IPMI over LAN in the BMC and give its bare address in bmc_ip, or install the licence")
	case refused && answer.meansNotYet():
		return c.bmc.busy(c.way, answer.Error())
	case hasStatus(err, http.StatusUnauthorized):
		return c.bmc.loginRefused(c.way)
	}
	return c.bmc.requestRefused(c.way, err.Error())
}
