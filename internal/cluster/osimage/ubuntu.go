package osimage

import (
	"bytes"
	"context"
	_ "embed" // for the key
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/gofrs/flock"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/image"
)

// ubuntuKey signs the checksums of Ubuntu's cloud images. It is the key
// D2EB44626FDDC30B513D5BB71A5D6C4C7DB87C81 of Debian's package ubuntu-keyring.
//
//go:embed ubuntu-cloud-images.asc
var ubuntuKey string

const (
	checksumList = "SHA256SUMS"
	maxListSize  = 1 << 20
)

// cloudImage is a file in a folder on the web, beside a signed list of checksums.
type cloudImage struct {
	name, folder, file string
	// key is the signer's, in armor.
	key string
}

func ubuntuLTS(a arch.Arch) cloudImage {
	return cloudImage{
		name: "Ubuntu 26.04 for " + a.Name(), folder: "https://cloud-images.ubuntu.com/releases/26.04/release/",
		file: "ubuntu-26.04-server-cloudimg-" + a.String() + ".img", key: ubuntuKey,
	}
}

func (i *Image) checkCloudImage() finding.List {
	at := i.request.Group.At.OSImageURL
	var err error
	if i.Source, err = filepath.Abs(filepath.Join(i.request.CacheDir, "cloud", strings.TrimSuffix(i.cloud.file, ".img")+".raw")); err != nil {
		return finding.List{at.Error("the cache folder cannot be found: "+err.Error(), "")}
	}
	if _, err := os.Stat(i.Source); err != nil {
		return finding.List{at.Warning("is missing, so `create cluster` will download the cloud image of "+i.cloud.name+", which needs the internet",
			"to do without, give the path of an image here")}
	}
	return nil
}

// fetch makes sure that path holds the image, as a raw disk. One that is there
// is never replaced, so a cluster's nodes all get the same.
func (c cloudImage) fetch(ctx context.Context, path string, say Say, progress func(done, total int64)) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(filepath.Dir(path), "lock"))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, time.Second/4); err != nil {
		return fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	if info, err := os.Stat(path); err == nil {
		say("using %s as downloaded on %s; for a newer one, delete %s", c.name, info.ModTime().Format(time.DateOnly), path)
		return nil
	}
	say("downloading %s from %s", c.name, c.folder)
	if err := c.download(ctx, path, progress); err != nil {
		return fmt.Errorf("fetching the cloud image of %s: %w; try again, or give the path of an image as osImageURL", c.name, err)
	}
	return nil
}

func (c cloudImage) download(ctx context.Context, path string, progress func(done, total int64)) error {
	digest, err := c.signedDigest(ctx)
	if err != nil {
		return err
	}
	partial := path + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	pending, err := image.Write(ctx, c.folder+c.file, partial, image.WriteOptions{SHA256: digest, ScratchDir: filepath.Dir(path), Progress: progress})
	if err != nil {
		return err
	}
	if err := errors.Join(pending.Commit(), pending.Close()); err != nil {
		return err
	}
	return os.Rename(partial, path)
}

func (c cloudImage) signedDigest(ctx context.Context) (string, error) {
	keys, err := openpgp.ReadArmoredKeyRing(strings.NewReader(c.key))
	if err != nil {
		return "", fmt.Errorf("reading the signer's key: %w", err)
	}
	list, err := get(ctx, c.folder+checksumList)
	if err != nil {
		return "", err
	}
	signature, err := get(ctx, c.folder+checksumList+".gpg")
	if err != nil {
		return "", err
	}
	check := openpgp.CheckDetachedSignature
	if bytes.HasPrefix(signature, []byte("-----BEGIN")) {
		check = openpgp.CheckArmoredDetachedSignature
	}
	if _, err := check(keys, bytes.NewReader(list), bytes.NewReader(signature), nil); err != nil {
		return "", fmt.Errorf("%s is not signed by the publisher's key (%w), so a proxy may have changed it", c.folder+checksumList, err)
	}
	line := regexp.MustCompile(`(?m)^([0-9a-f]{64}) [ *]` + regexp.QuoteMeta(c.file) + `$`).FindSubmatch(list)
	if line == nil {
		return "", fmt.Errorf("%s does not list %s", c.folder+checksumList, c.file)
	}
	return string(line[1]), nil
}

func get(ctx context.Context, url string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", url, response.Status)
	}
	content, err := io.ReadAll(io.LimitReader(response.Body, maxListSize+1))
	if len(content) > maxListSize {
		return nil, fmt.Errorf("%s is larger than 1 MiB", url)
	}
	return content, err
}
