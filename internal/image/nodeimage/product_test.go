package nodeimage

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image/layer"
	"github.com/ingot/ingot/internal/installer/disk"
)

func TestTheProductIsChecked(t *testing.T) {
	must(t, Options{Output: "node.img", OS: Ubuntu, Packages: []string{"open-iscsi", "g++", "libc6.1"}, Mirror: "https://mirror.example/ubuntu"}.Validate())
	must(t, Options{Output: "layer.tar.zst", OS: Debian, LayerOnly: true, ForEmulation: true}.Validate())
	for want, options := range map[string]Options{
		"choose debian or ubuntu":      {OS: "redhat"},
		"leave out --os or":            {OS: Ubuntu, ForEmulation: true},
		"one layer serves":             {OS: Ubuntu, LayerOnly: true},
		"a layer holds no packages":    {LayerOnly: true, Packages: []string{"vim"}},
		"such as layer.tar.zst":        {LayerOnly: true},
		`"vim,less" is not the name`:   {Packages: []string{"vim,less"}},
		`"sudo-" is not the name`:      {Packages: []string{"sudo-"}},
		`"./my.deb" is not the name`:   {Packages: []string{"./my.deb"}},
		"more than the limit of 200":   {Packages: slices.Repeat([]string{"vim"}, 201)},
		"URL with no password":         {Mirror: "https://me:secret@mirror.example"},
		"must be an http or https URL": {Mirror: "/etc/apt/sources.list"},
	} {
		options.Output = "node.img"
		if err := options.Validate(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEachProductHasItsOwnPlaceInTheCache(t *testing.T) {
	seen := map[string]bool{}
	for _, options := range []Options{{}, {Arch: arch.ARM64}, {Arch: arch.ARM64, LayerOnly: true}, {OS: Ubuntu}, {Packages: []string{"vim"}}, {LayerOnly: true}, {LayerOnly: true, ForEmulation: true}} {
		name, err := cacheName(options, condaForge{})
		options.Output = name
		if err != nil || seen[name] || options.Validate() != nil {
			t.Errorf("%+v: got %q, %v", options, name, err)
		}
		seen[name] = true
	}
}

func TestADiskIsOfOneArchitecture(t *testing.T) {
	for a, want := range map[arch.Arch]struct{ rootType, stranger string }{
		arch.AMD64: {"4f68bce3-e8cd-4db1-96e7-fbcaf984b709", "arm64"},
		arch.ARM64: {"b921b045-1df0-41c3-af44-4c6f280d3fae", "amd64"},
	} {
		options := Options{Arch: a}
		packages := strings.Join(options.packages(true), " ")
		if !strings.Contains(packages, "linux-image-"+a.String()) || strings.Contains(packages, want.stranger) || strings.Contains(packages, "grub-pc") != (a == arch.AMD64) {
			t.Errorf("%s gets the packages %s", a, packages)
		}
		file, err := os.Create(filepath.Join(t.TempDir(), "disk"))
		must(t, err)
		defer file.Close()
		must(t, file.Truncate(rootOffset+mib))
		must(t, options.finish(file, options.describe(release{version: "v1.34.3"}, "")))
		head := make([]byte, layer.HeadSize)
		_, err = file.ReadAt(head, 0)
		must(t, err)
		manifest, err := layer.ReadManifest(head)
		must(t, err)
		table, err := disk.ReadTable(head)
		must(t, err)
		if root := table.Partitions[3]; manifest.Architecture != a.Kernel() || root.Type != want.rootType || (head[grubDriveCheck] != 0) != (a == arch.AMD64) {
			t.Errorf("%s: got %s, the root %+v and the boot sector %x", a, manifest.Architecture, root, head[:sectorSize])
		}
	}
}

func TestAHostThatCannotRunTheOtherArchitectureIsToldAtOnce(t *testing.T) {
	other := map[arch.Arch]arch.Arch{arch.AMD64: arch.ARM64, arch.ARM64: arch.AMD64}[arch.Host]
	t.Setenv("PATH", t.TempDir())
	for a, wantAdvice := range map[arch.Arch]bool{arch.Host: false, other: true} {
		err := Build(t.Context(), Options{Arch: a, Output: filepath.Join(t.TempDir(), "node.img")})
		if err == nil || !strings.Contains(err.Error(), "lacks mmdebstrap") || strings.Contains(err.Error(), "qemu-user-static") != wantAdvice {
			t.Errorf("%s: got %v", a, err)
		}
	}
}

// The stand-in archive has an index and no packages, so apt plans the install and stops.
func TestUbuntuIsAskedForItsOwnPackages(t *testing.T) {
	options := Options{OS: Ubuntu, Packages: []string{"open-iscsi"}}
	const entry = "Package: %s\nVersion: 1\nArchitecture: amd64\nEssential: %s\nFilename: pool/%[1]s.deb\nSize: 1\nSHA256: %064[3]d\nDescription: stand-in\n\n"
	indexes := map[string]string{"main": fmt.Sprintf(entry, "dpkg", "yes", 0) + fmt.Sprintf(entry, "apt", "no", 0)}
	for _, name := range (Options{OS: Ubuntu}).packages(true) {
		indexes["main"] += fmt.Sprintf(entry, name, "no", 0)
	}
	indexes["universe"] = fmt.Sprintf(entry, "open-iscsi", "no", 0)
	files := map[string]string{}
	release := "Suite: noble\nCodename: noble\nDate: Thu, 25 Apr 2024 15:10:33 UTC\nArchitectures: amd64\nComponents: main universe\nSHA256:\n"
	for component, index := range indexes {
		name := component + "/binary-amd64/Packages"
		files[name] = index
		release += fmt.Sprintf(" %x %d %s\n", sha256.Sum256([]byte(index)), len(index), name)
	}
	files["Release"] = release
	archive := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if text, ok := files[strings.TrimPrefix(r.URL.Path, "/dists/noble/")]; ok {
			fmt.Fprint(w, text)
			return
		}
		http.NotFound(w, r)
	}))
	defer archive.Close()
	options.Mirror = archive.URL

	plan := func() (string, error) {
		output, err := options.release().Mmdebstrap(t.Context(), os.DevNull, "--simulate", "--verbose", "--mode=chrootless", "--skip=check/chrootless", "--variant=apt",
			"--include="+strings.Join(options.packages(true), ","),
			`--aptopt=Acquire::http::Proxy "DIRECT"`, `--aptopt=Acquire::AllowInsecureRepositories "true"`, `--aptopt=APT::Get::AllowUnauthenticated "true"`,
		).CombinedOutput()
		return string(output), err
	}
	output, err := plan()
	if err != nil || !strings.Contains(output, "Inst linux-image-generic") || !strings.Contains(output, "Inst open-iscsi") || strings.Contains(output, "firmware-") {
		t.Errorf("got %v:\n%s", err, output)
	}
	options.Packages = []string{"misspelt"}
	if output, err := plan(); err == nil || !strings.Contains(output, "misspelt") {
		t.Errorf("with an unknown package, got %v:\n%s", err, output)
	}
}
