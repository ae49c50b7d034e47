// Package generate writes the files that `ingot generate` prints.
package generate

import (
	"bufio"
	"fmt"
	"io"

	"sigs.k8s.io/yaml"

	"github.com/ingot/ingot/hardware"
)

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
