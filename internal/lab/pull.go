package lab

import (
	"fmt"
	"os"
)

func (f folder) pulledMark(machine string, index int) string {
	return f.state(machine, fmt.Sprintf("disk%d.pulled", index))
}

func (f folder) isPulled(machine string, index int) bool {
	_, err := os.Stat(f.pulledMark(machine, index))
	return err == nil
}

// PullDisk leaves a disk out of its machine from the next power-on.
func (l *Lab) PullDisk(machine string, index int) error {
	return os.WriteFile(l.dir.pulledMark(machine, index), nil, 0o600)
}
