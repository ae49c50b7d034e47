package osimage

import (
	"errors"
	"io/fs"
	"regexp"
	"strings"

	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/image/layer"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

// packedRoot is the root filesystem of a packed image.
type packedRoot struct {
	cache  *image.Cache
	packed image.Packed
}

func (r packedRoot) read(name string) ([]byte, error) { return r.cache.ReadFile(r.packed, name) }

// hasKubernetes fails if the root cannot be read.
func (r packedRoot) hasKubernetes() (bool, error) {
	return r.cache.HasAny(r.packed, append(layer.KubeadmPaths(), versionFile)...)
}

func (r packedRoot) checkCloudInit() error {
	found, err := r.cache.HasAny(r.packed, "/etc/cloud/cloud.cfg")
	if err == nil && !found {
		return errors.New("the image has no cloud-init, so nothing would start the node")
	}
	return err
}

var osIDs = regexp.MustCompile(`(?m)^ID(_LIKE)?=["']?([a-z0-9 ._-]+)`)

// family returns the osFamily that the root belongs to, or "".
func (r packedRoot) family() string {
	// The one in /etc is mostly a link to this one.
	text, err := r.read("/usr/lib/os-release")
	if errors.Is(err, fs.ErrNotExist) {
		text, _ = r.read("/etc/os-release")
	}
	ids := map[string]bool{}
	for _, match := range osIDs.FindAllStringSubmatch(string(text), -1) {
		for id := range strings.FieldsSeq(match[2]) {
			ids[id] = true
		}
	}
	// Ubuntu goes first, since it says that it is like Debian.
	switch {
	case ids["ubuntu"]:
		return clusterfile.Ubuntu
	case ids["debian"]:
		return clusterfile.Debian
	case ids["rhel"]:
		return clusterfile.RedHat
	}
	return ""
}
