package main

import (
	"debug/buildinfo"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/CycloneDX/cyclonedx-go"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/installer/nodeprogram"
)

// parts are keyed by their package URL.
type parts map[string]cyclonedx.Component

func (p parts) add(kind, name, version string) {
	// A package URL escapes more of a version than a path does.
	address := fmt.Sprintf("pkg:%s/%s@%s", kind, name, strings.ReplaceAll(url.PathEscape(version), "+", "%2B"))
	p[address] = cyclonedx.Component{Type: cyclonedx.ComponentTypeLibrary, BOMRef: address, PackageURL: address, Name: name, Version: version}
}

// addProgram goes by what the linker has recorded, so it lists what is really there.
func (p parts) addProgram(file string) error {
	info, err := buildinfo.ReadFile(file)
	if err != nil {
		return err
	}
	p.add("golang", "stdlib", strings.TrimPrefix(info.GoVersion, "go"))
	for _, module := range info.Deps {
		p.add("golang", module.Path, module.Version)
	}
	return nil
}

// addHookOS reads a file of licences, whose second paragraph has a line for each package of Debian.
func (p parts) addHookOS(file string) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	_, rest, _ := strings.Cut(string(text), "\n\n")
	list, _, _ := strings.Cut(rest, "\n\n")
	for line := range strings.SplitSeq(list, "\n") {
		name, version, isPackage := strings.Cut(line, " ")
		if !isPackage {
			return fmt.Errorf("%s has %q in place of a package and its version", file, line)
		}
		p.add("deb/debian", name, version)
	}
	return nil
}

// writeSBOM lists, in CycloneDX's format, all that the packages for host hold of others.
func (r *release) writeSBOM(host arch.Arch, dir string) error {
	found := parts{}
	for name, source := range r.installation(host) {
		var err error
		isNodeProgram := slices.ContainsFunc(arch.All(), func(a arch.Arch) bool { return name == nodeprogram.Installed(a) })
		switch {
		case path.Dir(name) == "bin" || isNodeProgram:
			err = found.addProgram(source)
		case strings.HasPrefix(name, "share/ingot/hookos/licences-"):
			err = found.addHookOS(source)
		}
		if err != nil {
			return err
		}
	}
	components := slices.SortedFunc(maps.Values(found), func(a, b cyclonedx.Component) int { return strings.Compare(a.BOMRef, b.BOMRef) })
	bom := cyclonedx.NewBOM()
	bom.Components = &components
	bom.Metadata = &cyclonedx.Metadata{
		Timestamp: r.date.Format(time.RFC3339),
		Component: &cyclonedx.Component{Type: cyclonedx.ComponentTypeApplication, Name: "ingot", Version: r.version},
	}
	name := fmt.Sprintf("ingot_%s_linux_%s.cdx.json", strings.TrimPrefix(r.version, "v"), host)
	return publish(filepath.Join(dir, name), func(w io.Writer) error {
		// Scanners are slow to learn new versions of the format.
		return cyclonedx.NewBOMEncoder(w, cyclonedx.BOMFileFormatJSON).SetPretty(true).EncodeVersion(bom, cyclonedx.SpecVersion1_5)
	})
}
