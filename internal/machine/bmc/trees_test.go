package bmc

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

var trees = flag.String("trees", "testdata/trees", "a folder of Redfish trees, each a JSON file from path to body")

type resource = map[string]any

// dig returns the zero value if a key is missing.
func dig[T any](from any, keys ...string) T {
	for _, key := range keys {
		inner, _ := from.(resource)
		from = inner[key]
	}
	found, _ := from.(T)
	return found
}

// player serves a tree as the strictest BMC that could have made it. It takes only the properties and
// values that the tree shows, demands each ETag, and takes Boot only in a settings object if there is one.
type player struct {
	mu   sync.Mutex
	tree map[string]resource
	// system is the one that can be reset, and writable is where its Boot can be changed.
	system, writable string
	happened         []string
}

func newPlayer(t *testing.T, file string) *player {
	p := &player{}
	text, err := os.ReadFile(file)
	must(t, err)
	must(t, json.Unmarshal(text, &p.tree))
	for _, member := range dig[[]any](p.tree["/redfish/v1/Systems"], "Members") {
		if path := dig[string](member, "@odata.id"); p.resetOf(path) != nil {
			p.system, p.writable = path, path
		}
	}
	if settings := dig[string](p.tree[p.system], "@Redfish.Settings", "SettingsObject", "@odata.id"); settings != "" {
		p.writable = settings
	}
	return p
}

func (p *player) resetOf(path string) resource {
	return dig[resource](p.tree[path], "Actions", "#ComputerSystem.Reset")
}

func (p *player) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var body resource
	_ = json.NewDecoder(r.Body).Decode(&body) // Only some requests have one.
	path := strings.TrimSuffix(r.URL.Path, "/")
	switch {
	case path == dig[string](p.tree["/redfish/v1"], "Links", "Sessions", "@odata.id") && body["Password"] == password:
		w.Header().Set(tokenHeader, "token")
		w.WriteHeader(http.StatusCreated)
	case path != "/redfish/v1" && r.Header.Get(tokenHeader) != "token":
		w.WriteHeader(http.StatusUnauthorized)
	case r.Method == http.MethodPost && path == p.resetOf(p.system)["target"]:
		w.WriteHeader(p.reset(dig[string](body, "ResetType")))
	case p.tree[path] == nil:
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodPatch:
		w.WriteHeader(p.patch(path, r.Header.Get("If-Match"), dig[resource](body, "Boot")))
	default:
		_ = json.NewEncoder(w).Encode(p.tree[path])
	}
}

func (p *player) patch(path, ifMatch string, change resource) (status int) {
	const mode = "BootSourceOverrideMode"
	held, root := dig[resource](p.tree[path], "Boot"), p.tree["/redfish/v1"]
	if etag := dig[string](p.tree[path], "@odata.etag"); etag != "" && etag != ifMatch {
		return http.StatusPreconditionRequired
	}
	for key := range change {
		if _, known := held[key]; !known {
			return http.StatusBadRequest
		}
	}
	switch {
	case path != p.writable, root["Vendor"] == "AMI" && change[mode] == nil:
		return http.StatusBadRequest
	case root["Vendor"] == "Dell" && change[mode] != nil:
		p.happened = append(p.happened, "a job to set the mode")
	case dig[resource](root, "Oem", "Supermicro") != nil && change[mode] == nil:
		p.happened = append(p.happened, "a change to legacy mode")
	}
	maps.Copy(held, change)
	return http.StatusNoContent
}

func (p *player) reset(resetType string) (status int) {
	action := p.resetOf(p.system)
	offered := dig[[]any](action, "ResetType@Redfish.AllowableValues")
	for _, parameter := range dig[[]any](p.tree[dig[string](action, "@Redfish.ActionInfo")], "Parameters") {
		offered = dig[[]any](parameter, "AllowableValues")
	}
	if !slices.Contains(offered, any(resetType)) {
		return http.StatusBadRequest
	}
	state, event := "Off", "off"
	if strings.HasSuffix(resetType, "On") {
		held := dig[resource](p.tree[p.writable], "Boot")
		state, event = "On", fmt.Sprint("on ", held["BootSourceOverrideTarget"], " ", held["BootSourceOverrideEnabled"])
	}
	p.tree[p.system]["PowerState"] = state
	p.happened = append(p.happened, event)
	return http.StatusNoContent
}

func TestEachVendorsTreeNetboots(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(*trees, "*.json"))
	if len(files) == 0 {
		t.Fatalf("%s has no trees", *trees)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			p := newPlayer(t, file)
			server := httptest.NewTLSServer(p)
			defer server.Close()
			must(t, doAll(t.Context(), bmcAt(t, "https", server.Listener.Addr().(*net.TCPAddr).Port, password), netboot))
			p.mu.Lock()
			defer p.mu.Unlock()
			if got, want := strings.Join(p.happened, ", "), "off, on Pxe Once"; got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}
