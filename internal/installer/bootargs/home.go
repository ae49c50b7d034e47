package bootargs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"time"
)

// The names under Home to which HookOS posts.
const (
	IntroductionName = "introduction"
	FactsName        = "facts"
)

const (
	homePatience = 10 * time.Second
	maxAnswer    = 64 << 10
)

// ErrNotExpected means that the admin machine answers, and does not let the machine boot.
var ErrNotExpected = errors.New("Ingot does not expect this machine now") //nolint:staticcheck // It starts with a name.

// Home is the URL of one machine's folder among the boot files, with a slash at its end.
type Home string

// Introduction is what a netboot would have brought along. An ISO holds none of it, and so no secret.
type Introduction struct {
	Server      netip.AddrPort `json:"server"`
	Fingerprint Fingerprint    `json:"fingerprint"`
	Nonce       string         `json:"nonce"`
}

// Verdict is what an unlisted machine is to do once it has told its facts.
type Verdict string

// The verdicts.
const (
	// Leave has it restart, and go back to its own disk.
	Leave Verdict = "leave"
	// Wait has it tell its facts again in a while.
	Wait Verdict = "wait"
	// Enrol has it ask for its Workflow.
	Enrol Verdict = "enrol"
)

// Introduce asks for a new nonce, which voids the machine's last.
func (h Home) Introduce(ctx context.Context) (out Introduction, err error) {
	err = h.post(ctx, IntroductionName, nil, &out)
	return out, err
}

// Tell takes the machine's facts as JSON.
func (h Home) Tell(ctx context.Context, facts []byte) (out Verdict, err error) {
	err = h.post(ctx, FactsName, facts, &out)
	return out, err
}

func (h Home) post(ctx context.Context, name string, body []byte, out any) error {
	ctx, cancel := context.WithTimeout(ctx, homePatience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(h)+name, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(out)
	case http.StatusNotFound:
		return ErrNotExpected
	}
	return fmt.Errorf("%s%s answers %s", h, name, response.Status)
}
