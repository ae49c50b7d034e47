package main

import (
	"io"
	"path/filepath"
	"strings"

	"github.com/goreleaser/nfpm/v2"
	"github.com/goreleaser/nfpm/v2/deb"
	"github.com/goreleaser/nfpm/v2/files"

	"github.com/ingot/ingot/internal/base/arch"
)

const (
	homepage    = "https://github.com/ingot/ingot"
	description = `Turns bare servers into Kubernetes clusters
Ingot boots servers from the network, writes an image to their disks, and has
Cluster API make a cluster of them. The package holds all that they netboot.
Its service answers DHCP, and stays off until you enable it.`
)

func (r *release) writeDeb(host arch.Arch, dir string) error {
	usr := r.withService(host)
	// Debian looks for these two under other names.
	for name, debian := range map[string]string{zshCompletions: "share/zsh/vendor-completions/_ingot", "share/doc/ingot/LICENSE": "share/doc/ingot/copyright"} {
		usr[debian] = usr[name]
		delete(usr, name)
	}
	contents := files.Contents{{
		Source: sources + "ingot.default", Destination: "/etc/default/ingot", Type: files.TypeConfig, FileInfo: &files.ContentFileInfo{Mode: 0o644},
	}}
	for name, source := range usr.under("/usr") {
		contents = append(contents, &files.Content{Source: source, Destination: name, FileInfo: &files.ContentFileInfo{Mode: modeOf(name)}})
	}
	info := nfpm.WithDefaults(&nfpm.Info{
		Name: "ingot", Arch: host.String(), Section: "admin", Maintainer: "Ingot's contributors", Homepage: homepage, Description: description,
		// Debian's versions start with a digit.
		Version: strings.Replace(r.version, "unknown", "0.0.0-unknown", 1),
		MTime:   r.date, DisableGlobbing: true,
		Overridables: nfpm.Overridables{
			Contents: contents,
			Suggests: []string{"ca-certificates", "mmdebstrap", "openssh-client"},
			Scripts:  nfpm.Scripts{PostInstall: sources + "postinst", PreRemove: sources + "prerm"},
			// The highest level, which is the default, takes several times as long for a percent.
			Deb: nfpm.Deb{Compression: "gzip:5"},
		},
	})
	return publish(filepath.Join(dir, deb.Default.ConventionalFileName(info)), func(w io.Writer) error { return deb.Default.Package(info, w) })
}
