package addons

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	helmregistry "helm.sh/helm/v4/pkg/registry"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/redact"
	"github.com/ingot/ingot/internal/image/registry"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

const (
	maxBytes = 64 << 20
	// answerLimit is for a host that is silent, and downloadLimit for one that is slow.
	answerLimit   = 15 * time.Second
	downloadLimit = 2 * time.Minute
)

// sources is where charts come from.
type sources struct {
	cache      string
	registries registry.Config
	// mirror may be nil.
	mirror   *clusterfile.RegistryMirror
	attached *clusterfile.Attachments
}

// files returns those of a chart, which are attached to the cluster from then on.
func (s sources) files(ctx context.Context, wanted clusterfile.Chart) (files []*archive.BufferedFile, err error) {
	key := fmt.Sprintf("chart %q %q %q", wanted.Repository, wanted.Source, wanted.Version)
	text, err := s.attached.Get(key, localPath(wanted.Source), func() ([]byte, error) {
		chart, err := s.load(ctx, wanted)
		if err != nil {
			return nil, err
		}
		var raw []archive.BufferedFile
		for _, file := range chart.Raw {
			raw = append(raw, archive.BufferedFile{Name: file.Name, Data: file.Data})
		}
		return json.Marshal(raw)
	})
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &files)
	return files, err
}

// load asks the network once for each version of a chart.
func (s sources) load(ctx context.Context, wanted clusterfile.Chart) (*chartv2.Chart, error) {
	if filepath.IsAbs(wanted.Source) {
		return loader.Load(wanted.Source)
	}
	cached := filepath.Join(s.cache, fmt.Sprintf("%x.tgz", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", wanted.Repository, wanted.Source, wanted.Version))))
	if chart, err := loader.LoadFile(cached); err == nil {
		return chart, nil
	}
	var (
		archive []byte
		err     error
	)
	if reference, inRegistry := strings.CutPrefix(wanted.Source, "oci://"); inRegistry {
		// A tag cannot hold a plus.
		archive, err = s.pull(ctx, reference+":"+strings.ReplaceAll(wanted.Version, "+", "_"))
	} else if wanted.Repository != "" {
		archive, err = downloadListed(ctx, wanted)
	} else {
		archive, err = download(ctx, wanted.Source)
	}
	if err != nil {
		return nil, err
	}
	chart, err := loader.LoadArchive(bytes.NewReader(archive))
	// The cache only saves time, and what is cut short in it does not load.
	if err == nil && wanted.NeedsVersion() && os.MkdirAll(s.cache, 0o700) == nil {
		_ = os.WriteFile(cached, archive, 0o600)
	}
	return chart, err
}

func (s sources) pull(ctx context.Context, reference string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadLimit)
	defer cancel()
	artifact, err := s.resolve(ctx, reference, arch.AMD64)
	if err != nil {
		return nil, err
	}
	contents, err := artifact.Manifest()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(contents.Layers, func(layer v1.Descriptor) bool { return layer.MediaType == helmregistry.ChartLayerMediaType })
	if i < 0 {
		return nil, fmt.Errorf("%s is not a chart that `helm push` made", reference)
	}
	layer, err := artifact.LayerByDigest(contents.Layers[i].Digest)
	if err != nil {
		return nil, err
	}
	stream, err := layer.Compressed()
	if err != nil {
		return nil, redact.URLError(err)
	}
	defer stream.Close()
	return readAll(stream)
}

// resolve asks as a node's containerd does: the cluster file's mirror first, and then the registry itself.
// A mirror that was filled for EKS Anywhere has only Amazon's images.
func (s sources) resolve(ctx context.Context, reference string, machine arch.Arch) (v1.Image, error) {
	host, rest, _ := strings.Cut(reference, "/")
	m, replacement := s.mirror, s.mirror.Replacement(host)
	if m == nil || replacement == host && host != m.Address() {
		return s.ask(ctx, reference, machine, registry.Access{})
	}
	found, mirrorErr := s.ask(ctx, replacement+"/"+rest, machine, registry.Access{
		Username: m.Username, Password: m.Password, SkipVerify: m.InsecureSkipVerify, PlainHTTP: m.PlainHTTP, CACert: m.CACert,
	})
	if mirrorErr == nil || host == m.Address() {
		return found, mirrorErr
	}
	found, err := s.ask(ctx, reference, machine, registry.Access{})
	if err != nil {
		return nil, fmt.Errorf("%w; and without the mirror, %w", mirrorErr, err)
	}
	return found, nil
}

// ask gives up on a silent registry. The layers of the image can be read for as long as ctx lasts.
func (s sources) ask(ctx context.Context, reference string, machine arch.Arch, access registry.Access) (v1.Image, error) {
	ctx, cancel := context.WithCancel(ctx)
	silence := time.AfterFunc(answerLimit, cancel)
	found, err := s.registries.Image(ctx, reference, machine.String(), access)
	if !silence.Stop() {
		return nil, fmt.Errorf("%s did not come within %s", reference, answerLimit)
	}
	return found, err
}

// downloadListed gets a chart that a repository's index lists.
func downloadListed(ctx context.Context, wanted clusterfile.Chart) ([]byte, error) {
	base, err := url.Parse(wanted.Repository)
	if err != nil {
		return nil, redact.URLError(err)
	}
	indexURL, shown := base.JoinPath("index.yaml"), redact.URL(wanted.Repository)
	text, err := download(ctx, indexURL.String())
	if err != nil {
		return nil, err
	}
	var index struct {
		Entries map[string][]struct {
			Version, Digest string
			URLs            []string
		}
	}
	if yaml.Unmarshal(text, &index) != nil || index.Entries == nil {
		return nil, fmt.Errorf("%s is not a chart repository: its index.yaml lists no charts", shown)
	}
	versions := index.Entries[wanted.Source]
	if len(versions) == 0 {
		return nil, fmt.Errorf("%s has no chart named %s", shown, wanted.Source)
	}
	for _, entry := range versions {
		if strings.TrimPrefix(entry.Version, "v") != strings.TrimPrefix(wanted.Version, "v") || len(entry.URLs) == 0 {
			continue
		}
		address, err := indexURL.Parse(entry.URLs[0])
		if err != nil {
			return nil, redact.URLError(err)
		}
		if address.Scheme == base.Scheme && address.Host == base.Host {
			address.User = base.User
		}
		archive, err := download(ctx, address.String())
		if err == nil && entry.Digest != "" && strings.TrimPrefix(entry.Digest, "sha256:") != fmt.Sprintf("%x", sha256.Sum256(archive)) {
			return nil, fmt.Errorf("%s does not have the digest that the repository's index gives", redact.URL(address.String()))
		}
		return archive, err
	}
	return nil, fmt.Errorf("%s has no version %s of %s; the first that it lists is %s", shown, wanted.Version, wanted.Source, versions[0].Version)
}

var web = &http.Client{Timeout: downloadLimit, Transport: &http.Transport{
	Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: answerLimit}).DialContext,
	TLSHandshakeTimeout: answerLimit, ResponseHeaderTimeout: answerLimit, DisableKeepAlives: true,
}}

func download(ctx context.Context, address string) (content []byte, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", redact.URL(address), redact.URLError(err))
		}
	}()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := web.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return readAll(response.Body)
}

func readAll(r io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if len(content) > maxBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxBytes>>20)
	}
	return content, err
}
