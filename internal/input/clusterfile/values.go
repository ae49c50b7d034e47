package clusterfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// verbatim returns a value with the white space at its ends.
func (n node) verbatim() string {
	if !n.expect(yaml.ScalarNode) {
		return ""
	}
	return n.yaml.Value
}

// flag reads a switch as YAML 1.1 does, which is what EKS Anywhere reads.
func (n node) flag() bool {
	switch strings.ToLower(n.text()) {
	case "true", "yes", "on", "y":
		return true
	case "", "false", "no", "off", "n":
	default:
		n.failUnseen("is neither true nor false", "write true or false")
	}
	return false
}

// failUnseen reports a fault in a value that may be a secret.
func (n node) failUnseen(problem, fix string) { n.report(n.placeShowing("").Error(problem, fix)) }

// itemsUpTo returns a list's items, or none if there are too many.
func (n node) itemsUpTo(limit int, fix string) []node {
	items := n.items()
	if len(items) > limit {
		n.fail(fmt.Sprintf("has more than the limit of %d items", limit), fix)
		return nil
	}
	return items
}

// fits reports a value of more bytes than the limit, which is a whole number of KiB.
func (n node) fits(size, limit int, fix string) bool {
	if size > limit {
		n.failUnseen(fmt.Sprintf("is larger than the limit of %d KiB", limit>>10), fix)
	}
	return size <= limit
}

// beside returns the whole path of one that the cluster file gives.
func (r *reader) beside(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	r.usesFolder = true
	// This fails only in a working folder that is gone, and then so does reading the file.
	whole, _ := filepath.Abs(filepath.Join(r.folder, path))
	return whole
}

// readRegular returns up to one byte more than the limit. It opens no pipe, which could block.
func readRegular(path string, limit int) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "read", Path: path, Err: errors.New("not a regular file")}
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, int64(limit)+1))
}
