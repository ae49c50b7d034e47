package protocol

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"
)

// retryPause is the wait between two tries of a call. There is no last try:
// the admin machine may be away for a while, and the machine has nothing else to do.
const retryPause = time.Second

// ErrRejected means that the server does not know this nonce or token.
var ErrRejected = errors.New("the admin machine does not accept this boot's credential")

// Client is the agent's end of the conversation.
type Client struct {
	// OnRetry, if set, hears why a call is being tried again.
	OnRetry func(error)
	// Port, if set, is the one of several by which the machine calls.
	Port net.HardwareAddr

	http       *http.Client
	credential Credential
}

// Credential is all that a Client needs, in a form that can be left on a disk.
type Credential struct {
	Server      netip.AddrPort    `json:"server"`
	Fingerprint [sha256.Size]byte `json:"fingerprint"`
	Workflow    string            `json:"workflow"`
	Token       string            `json:"token"`
}

// NewClient returns a client that talks only to the holder of the key with this fingerprint.
func NewClient(server netip.AddrPort, fingerprint [sha256.Size]byte) *Client {
	return Credential{Server: server, Fingerprint: fingerprint, Token: rand.Text()}.Client()
}

// Client returns a client that shows this credential.
func (c Credential) Client() *Client {
	transport := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 30 * time.Second,
		TLSClientConfig: &tls.Config{
			MinVersion: tls.VersionTLS13,
			// The pinned key takes the place of names and dates: the clock is not yet set.
			InsecureSkipVerify: true,
			VerifyConnection: func(state tls.ConnectionState) error {
				if sha256.Sum256(state.PeerCertificates[0].RawSubjectPublicKeyInfo) != c.Fingerprint {
					return fmt.Errorf("%w: its key is not the one that the boot script named", ErrRejected)
				}
				return nil
			},
		},
	}
	return &Client{http: &http.Client{Transport: transport}, credential: c}
}

// Delegate returns a credential for the same server and workflow, with another token.
func (c *Client) Delegate(token string) Credential {
	delegated := c.credential
	delegated.Token = token
	return delegated
}

// Enroll asks for a workflow. Later calls are about the one that it got.
func (c *Client) Enroll(ctx context.Context, mac net.HardwareAddr, nonce string) (out Assignment, err error) {
	in := Enrollment{MAC: mac.String(), Port: c.Port.String(), Nonce: nonce, Token: c.credential.Token, Clock: time.Now()}
	err = c.call(ctx, EnrollPath, in, &out)
	c.credential.Workflow = out.Workflow
	return out, err
}

// Next starts the next action, or returns the running one again.
func (c *Client) Next(ctx context.Context) (out Step, err error) {
	err = c.call(ctx, NextPath, nil, &out)
	return out, err
}

// Progress tries once, since news that is late is of no use.
func (c *Client) Progress(ctx context.Context, progress Progress) error {
	progress.Message = Clip(progress.Message)
	_, err := c.try(ctx, ProgressPath, progress, &struct{}{})
	return err
}

// Result returns once the server has stored the result.
func (c *Client) Result(ctx context.Context, result Result) error {
	result.Message = Clip(result.Message)
	return c.call(ctx, ResultPath, result, &struct{}{})
}

// Output tries once, so that a log never holds up an install.
func (c *Client) Output(ctx context.Context, text string) error {
	_, err := c.try(ctx, OutputPath, Output{text}, &struct{}{})
	return err
}

// FirstBoot returns once the server has taken the news.
func (c *Client) FirstBoot(ctx context.Context, news FirstBoot) error {
	news.Message = Clip(news.Message)
	return c.call(ctx, FirstBootPath, news, &struct{}{})
}

// Clip cuts a message to MaxMessage.
func Clip(message string) string {
	return strings.ToValidUTF8(message[:min(len(message), MaxMessage)], "")
}

func (c *Client) call(ctx context.Context, path string, in, out any) error {
	for {
		final, err := c.try(ctx, path, in, out)
		if final {
			return err
		}
		if c.OnRetry != nil && ctx.Err() == nil {
			c.OnRetry(err)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w; last error: %w", ctx.Err(), err)
		case <-time.After(retryPause):
		}
	}
}

// try makes one attempt, and tells whether another could end differently.
func (c *Client) try(ctx context.Context, path string, in, out any) (final bool, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return true, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+c.credential.Server.String()+path, bytes.NewReader(body))
	if err != nil {
		return true, err
	}
	request.Header.Set("Authorization", "Bearer "+c.credential.Token)
	request.Header.Set(WorkflowHeader, c.credential.Workflow)
	response, err := c.http.Do(request)
	if err != nil {
		return errors.Is(err, ErrRejected), err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return false, err
	case response.StatusCode == http.StatusOK:
		return true, json.Unmarshal(answer, out)
	case response.StatusCode == http.StatusForbidden:
		return true, ErrRejected
	}
	return response.StatusCode < http.StatusInternalServerError, errors.New(string(bytes.TrimSpace(answer)))
}
