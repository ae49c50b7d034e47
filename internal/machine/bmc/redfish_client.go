package bmc

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
)

const (
	redfishRoot = "/redfish/v1/"
	tokenHeader = "X-Auth-Token"
)

// link is Redfish's reference to a resource.
type link struct {
	Path string `json:"@odata.id"`
}

// serviceRoot, like each resource here, has only the properties that Ingot uses. Vendors give
// the others types that no schema allows, and one of those must not make the whole unreadable.
type serviceRoot struct {
	link
	RedfishVersion string
	Vendor         string
	Oem            map[string]json.RawMessage
	Systems        link
	Links          struct{ Sessions link }
}

// redfishClient sends requests to one BMC. Its errors are for explain to put into words.
type redfishClient struct {
	bmc      BMC
	way      string
	endpoint url.URL
	http     *http.Client
	root     serviceRoot
	// token and sessionPath are empty without a session.
	token, sessionPath string
	usesBasicAuth      bool
}

func (b BMC) newRedfishClient() *redfishClient {
	scheme, port, _ := b.redfishPort()
	endpoint := url.URL{Scheme: scheme, Host: net.JoinHostPort(b.Host(), strconv.Itoa(port))}
	return &redfishClient{
		bmc:      b,
		way:      fmt.Sprintf("Redfish on TCP %d", port),
		endpoint: endpoint,
		http:     b.httpClient(&endpoint),
	}
}

// readRoot needs no login, so whatever else listens at the address never gets the password.
func (c *redfishClient) readRoot(ctx context.Context) error {
	_, err := c.get(ctx, redfishRoot, &c.root)
	if err == nil && (c.root.RedfishVersion != "" || c.root.Path != "") {
		return nil
	}
	answer, refused := errors.AsType[*refusal](err)
	if errors.As(err, new(*url.Error)) || refused && (answer.meansNotYet() || answer.lacksLicence()) {
		return c.explain(err)
	}
	return c.bmc.unreachable(c.way, "a web server without Redfish answers")
}

// logIn opens a session. If the BMC has none, each request carries the login instead.
func (c *redfishClient) logIn(ctx context.Context) error {
	sessions := c.root.Links.Sessions.Path
	if sessions == "" || c.bmc.options().Redfish.UseBasicAuth {
		c.usesBasicAuth = true
		return nil
	}
	login := map[string]string{"UserName": c.bmc.username, "Password": c.bmc.password.Reveal()}
	header, body, err := c.send(ctx, http.MethodPost, sessions, login, "")
	answer, refused := errors.AsType[*refusal](err)
	switch {
	case refused && answer.meansWrongLogin():
		return c.bmc.loginRefused(c.way)
	case hasStatus(err, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented):
		c.usesBasicAuth = true
		return nil
	case err != nil:
		return c.explain(err)
	}
	var created link
	_ = json.Unmarshal(body, &created) // The body matters only if there is no Location.
	c.sessionPath = cmp.Or(header.Get("Location"), created.Path)
	c.token = header.Get(tokenHeader)
	c.usesBasicAuth = c.token == ""
	return nil
}

func (c *redfishClient) close(ctx context.Context) {
	if c.sessionPath != "" {
		_, _, _ = c.send(ctx, http.MethodDelete, c.sessionPath, nil, "") // The session lapses by itself in the end.
	}
}

// get returns the ETag that came with the resource.
func (c *redfishClient) get(ctx context.Context, path string, resource any) (etag string, err error) {
	header, body, err := c.send(ctx, http.MethodGet, path, nil, "")
	if err != nil {
		return "", err
	}
	err = json.Unmarshal(body, resource)
	if errors.As(err, new(*json.UnmarshalTypeError)) {
		// All other properties have been read, and this one counts as missing.
		err = nil
	}
	return header.Get("ETag"), err
}

// patch tries each kind of precondition, since some BMCs demand their ETag, and others never accept it.
func (c *redfishClient) patch(ctx context.Context, path string, change any, etag string) (err error) {
	for _, ifMatch := range []string{etag, "*", ""} {
		_, _, err = c.send(ctx, http.MethodPatch, path, change, ifMatch)
		if !hasStatus(err, http.StatusPreconditionFailed, http.StatusPreconditionRequired) {
			break
		}
	}
	return err
}

// send returns a *refusal for an answer that is no success.
func (c *redfishClient) send(
	ctx context.Context, method, path string, content any, ifMatch string,
) (http.Header, []byte, error) {
	request, err := c.newRequest(ctx, method, path, content)
	if err != nil {
		return nil, nil, err
	}
	if ifMatch != "" {
		request.Header.Set("If-Match", ifMatch)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, nil, newRefusal(response.StatusCode, body)
	}
	if err != nil && !errors.As(err, new(*http.MaxBytesError)) {
		// An answer that breaks off is as good as none.
		err = &url.Error{Op: method, URL: path, Err: err}
	}
	return response.Header, body, err
}

func (c *redfishClient) newRequest(ctx context.Context, method, path string, content any) (*http.Request, error) {
	address, err := url.Parse(path)
	if err != nil {
		return nil, fmt.Errorf("it links to %q", path)
	}
	// A BMC behind a forwarded port writes its links with an address that only it knows.
	address.Scheme, address.Host, address.User = c.endpoint.Scheme, c.endpoint.Host, nil
	var body []byte
	if content != nil {
		if body, err = json.Marshal(content); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	if content != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.token != "" {
		request.Header.Set(tokenHeader, c.token)
	} else if c.usesBasicAuth {
		request.SetBasicAuth(c.bmc.username, c.bmc.password.Reveal())
	}
	return request, nil
}
