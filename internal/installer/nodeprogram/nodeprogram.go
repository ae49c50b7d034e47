// Package nodeprogram finds ingot-node on the admin machine, and puts it into a node's OS.
package nodeprogram

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/ingot/ingot/internal/base/arch"
)

const (
	// Name is the program's.
	Name = "ingot-node"
	// Path is where a node has it. A machine whose user data names this gets it with its install.
	Path = "/usr/local/sbin/" + Name
)

// Installed is where a package keeps the program for a kind of machine, below its prefix.
func Installed(a arch.Arch) string { return "share/ingot/node/" + Name + "-" + a.String() }

// Built is where `go install` leaves it, below the folder that has ingot.
func Built(a arch.Arch) string {
	if a == arch.Host {
		return Name
	}
	return "linux_" + a.String() + "/" + Name
}

// Find returns the path of the program for a kind of machine. bin is the folder that has ingot.
func Find(bin string, a arch.Arch) (string, error) {
	built := filepath.Join(bin, Built(a))
	for _, place := range []string{filepath.Join(bin, "..", Installed(a)), built} {
		if _, err := os.Stat(place); err == nil {
			return place, nil
		}
	}
	const text = "nodes of %s need %s, which is missing: install Ingot's package again, or build it with `make build`, or with `CGO_ENABLED=0 GOARCH=%s go install` of cmd/%s"
	return "", fmt.Errorf(text, a.Name(), built, a, Name)
}

// Plant replaces any that the OS has.
func Plant(root *os.Root, program io.Reader) error {
	name := Path[1:]
	if err := errors.Join(root.MkdirAll(path.Dir(name), 0o755), root.RemoveAll(name)); err != nil {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, program)
	return errors.Join(err, file.Close())
}
