// Package generate writes the files that `ingot generate` prints.
package generate

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"sigs.k8s.io/yaml"

	"github.com/ingot/ingot/hardware"
)

// HardwareFile is Hardware into a file that only its owner can read. It refuses
// to overwrite source, the file that the machines came from.
func HardwareFile(path, source string, machines []hardware.Machine) error {
	if existing, err := os.Stat(path); err == nil && existing.Mode().IsRegular() {
		if input, err := os.Stat(source); err == nil && os.SameFile(input, existing) {
			return fmt.Errorf("%s is the list of machines itself: give --output another name", path)
		}
		if err := os.Chmod(path, 0o600); err != nil {
			return fmt.Errorf("keep the BMC passwords private: %w", err)
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(Hardware(file, machines), file.Close())
}

// Hardware writes each machine's Kubernetes objects as YAML documents. They
// include the BMC passwords.
func Hardware(w io.Writer, machines []hardware.Machine) error {
	buffered := bufio.NewWriter(w)
	separator := ""
	for _, m := range machines {
		objects := []any{m.Hardware()}
		if bmc, secret := m.BMCObjects(); bmc != nil {
			objects = append(objects, bmc, secret)
		}
		for _, object := range objects {
			text, err := yaml.Marshal(object)
			if err != nil {
				return fmt.Errorf("encode the machine on line %d: %w", m.Line, err)
			}
			if _, err := fmt.Fprintf(buffered, "%s%s", separator, text); err != nil {
				return err
			}
			separator = "---\n"
		}
	}
	return buffered.Flush()
}
