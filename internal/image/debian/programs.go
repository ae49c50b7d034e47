package debian

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Program is something that must be installed on the host.
type Program struct {
	// Name is a command, or the absolute path of a file.
	Name string
	// Package is the Debian package that provides it.
	Package string
}

// BootstrapPrograms returns what Release.Mmdebstrap needs for Debian.
func BootstrapPrograms() []Program {
	return []Program{{Name: "mmdebstrap", Package: "mmdebstrap"}}
}

// Require returns an error that names every missing program, and the command
// that installs them all.
func Require(programs ...Program) error {
	var names, packages []string
	for _, program := range programs {
		if _, err := Find(program.Name); err != nil && !slices.Contains(names, program.Name) {
			names = append(names, program.Name)
			packages = append(packages, program.Package)
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(packages)
	return fmt.Errorf("this machine lacks %s; install with: sudo apt-get install %s",
		strings.Join(names, ", "), strings.Join(slices.Compact(packages), " "))
}

// Find returns the path of a Program's Name. Besides PATH it searches the sbin
// folders, which Debian leaves off an ordinary user's PATH although tools such
// as mke2fs need no privilege.
func Find(name string) (string, error) {
	if filepath.IsAbs(name) {
		_, err := os.Stat(name)
		return name, err
	}
	path, err := exec.LookPath(name)
	if err == nil {
		return path, nil
	}
	for _, dir := range []string{"/usr/sbin", "/sbin"} {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	return "", err
}
