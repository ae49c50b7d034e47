package registry

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func builtFor(t *testing.T, arch string) v1.Image {
	built, err := random.Image(100, 2)
	must(t, err)
	file, err := built.ConfigFile()
	must(t, err)
	file.OS, file.Architecture = "linux", arch
	built, err = mutate.ConfigFile(built, file)
	must(t, err)
	return built
}

func digestOf(t *testing.T, of v1.Image) string {
	digest, err := of.Digest()
	must(t, err)
	return digest.String()
}

func TestEachFailureNamesTheFlagThatMendsIt(t *testing.T) {
	t.Parallel()
	s, tool := newShelf(t), builtFor(t, "amd64")
	s.push("tools/wipe:v1", tool)
	s.push("prefix/copied/wipe:v1", tool)
	secure := listen(t, withTokens(s), (*httptest.Server).StartTLS)
	private, basic, ca := hostOf(secure), plain(t, withBasicLogin(s)), caFile(t, secure)
	login, logins := Access{Username: user, Password: password}, authFile(t, private, password)
	gone := listen(t, s, (*httptest.Server).Start)
	gone.Close()
	// Nothing may ask the mirrored registry itself.
	origin := plain(t, func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the mirrored registry was asked for %s", r.URL)
	})
	mirror := func(url string) []string { return []string{origin + "=" + url} }

	for name, test := range map[string]struct {
		reference string
		flags     Flags
		access    Access
		says      []string
	}{
		"open":             {reference: s.door + "/tools/wipe:v1"},
		"by digest":        {reference: s.door + "/tools/wipe:ignored@" + digestOf(t, tool)},
		"CA and file":      {private + "/tools/wipe:v1", Flags{CAFile: ca, AuthFile: logins}, Access{}, nil},
		"file with a URL":  {basic + "/tools/wipe:v1", Flags{AuthFile: authFile(t, "https://"+basic+"/v1/", password)}, Access{}, nil},
		"call beats file":  {basic + "/tools/wipe:v1", Flags{AuthFile: authFile(t, basic, "old")}, login, nil},
		"insecure":         {private + "/tools/wipe:v1", Flags{Insecure: []string{private}}, login, nil},
		"skip verify":      {private + "/tools/wipe:v1", Flags{AuthFile: logins}, Access{SkipVerify: true}, nil},
		"plain mirror":     {origin + "/copied/wipe:v1", Flags{Mirrors: mirror("http://" + s.door + "/prefix/")}, Access{}, nil},
		"private mirror":   {origin + "/copied/wipe@" + digestOf(t, tool), Flags{Mirrors: mirror(secure.URL + "/v2/prefix"), CAFile: ca, AuthFile: logins}, Access{}, nil},
		"untrusted":        {private + "/tools/wipe:v1", Flags{Insecure: []string{basic}}, login, []string{"not trusted", "--registry-ca", "--insecure-registry " + private}},
		"no login":         {private + "/tools/wipe:v1", Flags{CAFile: ca}, Access{}, []string{"wants a login", "--registry-auth"}},
		"another's login":  {basic + "/tools/wipe:v1", Flags{AuthFile: logins}, Access{}, []string{"wants a login"}},
		"wrong password":   {basic + "/tools/wipe:v1", Flags{AuthFile: authFile(t, basic, password+"2")}, Access{}, []string{"refused the login", "--registry-auth"}},
		"refused token":    {private + "/tools/wipe:v1", Flags{CAFile: ca}, Access{Username: "you", Password: password}, []string{"refused the login"}},
		"no such tag":      {s.door + "/tools/wipe:v2", Flags{}, Access{}, []string{"image " + s.door + "/tools/wipe:v2: it is not found", "--registry-mirror"}},
		"not mirrored":     {origin + "/copied/wipe:v1", Flags{Mirrors: mirror("http://" + s.door)}, Access{}, []string{s.door + "/copied/wipe:v1 is not found", "--registry-mirror"}},
		"mirror and call":  {origin + "/tools/wipe:v1", Flags{Mirrors: mirror("http://" + basic)}, login, []string{"the mirror " + basic + " wants a login"}},
		"mirror is plain":  {origin + "/tools/wipe:v1", Flags{Mirrors: mirror("https://" + s.door)}, Access{}, []string{"speaks plain HTTP", "http:// in --registry-mirror"}},
		"mirror is secure": {origin + "/tools/wipe:v1", Flags{Mirrors: mirror("http://" + private), CAFile: ca}, Access{}, []string{"https:// in --registry-mirror"}},
		"unreachable":      {hostOf(gone) + "/tools/wipe:v1", Flags{}, Access{}, []string{"cannot reach", "connection refused"}},
		"login in name":    {user + ":" + password + "@" + s.door + "/tools/wipe:v1", Flags{}, Access{}, []string{"not a valid reference"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got, err := load(t, test.flags).Image(t.Context(), test.reference, "amd64", test.access)
			if wantError(t, err, test.says...); test.says != nil {
				return
			}
			must(t, err)
			must(t, validate.Image(got))
			if digestOf(t, got) != digestOf(t, tool) {
				t.Error("got another image")
			}
		})
	}
}

func TestAPrivateAddressIsNoLeaveForPlainHTTP(t *testing.T) {
	t.Parallel()
	s := newShelf(t)
	s.push("wipe:v1", builtFor(t, "amd64"))
	const host = "192.168.0.9:5000"
	resolve := func(flags Flags, access Access) error {
		r, err := load(t, flags).route(host+"/wipe:v1", access)
		must(t, err)
		// Every connection goes to the test's server.
		r.toHost, r.toOthers = dialling(s.door), dialling(s.door)
		_, err = r.resolve(t.Context(), "amd64")
		return err
	}
	wantError(t, resolve(Flags{}, Access{}), "speaks plain HTTP", "--insecure-registry "+host)
	must(t, resolve(Flags{Insecure: []string{host}}, Access{}))
	must(t, resolve(Flags{}, Access{PlainHTTP: true}))
}

func dialling(address string) http.RoundTripper {
	return &http.Transport{DisableKeepAlives: true, DialContext: func(_ context.Context, network, _ string) (net.Conn, error) { return net.Dial(network, address) }}
}

func TestThePlatformIsChosenOrRefused(t *testing.T) {
	t.Parallel()
	s, builds := newShelf(t), map[string]v1.Image{"amd64": builtFor(t, "amd64"), "arm64": builtFor(t, "arm64")}
	var index v1.ImageIndex = empty.Index
	for arch, build := range builds {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: build, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}
	s.push("wipe:both", index)
	s.push("wipe:arm", builds["arm64"])
	for arch, want := range builds {
		got, err := Config{}.Image(t.Context(), s.door+"/wipe:both", arch, Access{})
		if must(t, err); digestOf(t, got) != digestOf(t, want) {
			t.Errorf("%s: got another build", arch)
		}
	}
	_, err := Config{}.Image(t.Context(), s.door+"/wipe:both", "riscv64", Access{})
	wantError(t, err, "linux/riscv64")
	_, err = Config{}.Image(t.Context(), s.door+"/wipe:arm", "amd64", Access{})
	wantError(t, err, "built for linux/arm64", "needs linux/amd64")
}

func TestPassingFaultsAreRetried(t *testing.T) {
	t.Parallel()
	s := newShelf(t)
	s.push("wipe:v1", builtFor(t, "amd64"))
	var requests atomic.Int64
	flaky := plain(t, func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1) {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 3:
			panic(http.ErrAbortHandler)
		case 5:
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			s.ServeHTTP(w, r)
		}
	})
	_, err := Config{}.Image(t.Context(), flaky+"/wipe:v1", "amd64", Access{})
	must(t, err)
}

func TestEveryBadFlagIsReportedAtOnce(t *testing.T) {
	_, err := Load(Flags{
		AuthFile: save(t, []byte(`{"auths": {"a.example": {"auth": "`+password+`"}}}`)), CAFile: save(t, []byte("text")),
		Mirrors: []string{
			"a.example", "b.example=ftp://m.example", "c.example=https://me:" + password + "@m.example", "d.example=https://m.example/Upper",
			"e.example=https://m.example", "e.example=https://n.example", "f.example=https://m.example?key=" + password,
		},
		Insecure: []string{"http://a.example", "", "me:" + password + "@a.example"},
	})
	wantError(t, err, "not a Docker config.json", "holds no certificate", `"a.example" is not REGISTRY=URL`, "ftp://", "takes no credentials", "Upper", "e.example twice", `"http://a.example" is not a host`)
	if got := strings.Count(err.Error(), "\n") + 1; got != 11 {
		t.Errorf("got %d faults, want 11:\n%v", got, err)
	}
	missing := t.TempDir() + "/missing"
	_, err = Load(Flags{AuthFile: missing, CAFile: missing})
	wantError(t, err, "--registry-auth: open "+missing, "--registry-ca: open "+missing)
}

func TestAShortNameIsDockerHubs(t *testing.T) {
	r, err := load(t, Flags{Mirrors: []string{"docker.io=https://mirror.example/hub"}}).route("alpine", Access{})
	if must(t, err); r.ref.Name() != "mirror.example/hub/library/alpine:latest" {
		t.Errorf("got %s", r.ref.Name())
	}
	r, err = load(t, Flags{AuthFile: authFile(t, authn.DefaultAuthKey, password)}).route("alpine", Access{})
	if must(t, err); r.login.Password != password {
		t.Error("the login that `docker login` stores is not used")
	}
}
