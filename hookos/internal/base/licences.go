package base

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image/debian"
)

// downloads holds the packages' files, each named NAME_VERSION_ARCH.deb.
const downloads = "var/cache/apt/archives/"

const licencesPreface = `HookOS for %s and its loaders hold files of these packages of Debian %s.
"apt-get source NAME=VERSION" fetches the source of each; Debian's snapshot archive keeps older versions.

`

// commonLicence matches where a copyright file points to a licence instead of quoting it.
var commonLicence = regexp.MustCompile(`usr/share/common-licenses/[\w.-]*\w`)

func licences(a arch.Arch) string { return "licences-" + a.Kernel() + ".txt" }

// writeLicences writes one file with the version and the copyright file of each
// package that HookOS takes from, and the licences to which those point.
func writeLicences(a arch.Arch, tree fs.FS, dir string) error {
	list := fmt.Appendf(nil, licencesPreface, a.Name(), debian.Suite)
	var texts bytes.Buffer
	quote := func(file string) error {
		text, err := fs.ReadFile(tree, file)
		fmt.Fprintf(&texts, "\n======== /%s ========\n\n%s", file, text)
		return err
	}
	for _, pattern := range slices.Concat([]string{"linux-image-[0-9]*"}, loaderPackages(a), debian.FirmwarePackages()) {
		file, err := only(tree, downloads+pattern+"_*_*.deb")
		if err != nil {
			return err
		}
		parts := strings.Split(path.Base(file), "_")
		version, err := url.PathUnescape(parts[1])
		if err != nil {
			return fmt.Errorf("the version of %s: %w", file, err)
		}
		list = fmt.Appendf(list, "%s %s\n", parts[0], version)
		if err := quote(path.Join("usr/share/doc", parts[0], "copyright")); err != nil {
			return err
		}
	}
	common := commonLicence.FindAllString(texts.String(), -1)
	slices.Sort(common)
	for _, file := range slices.Compact(common) {
		if err := quote(file); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, licences(a)), append(list, texts.Bytes()...), 0o644)
}
