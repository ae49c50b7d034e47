package labcluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/ingot/ingot/internal/base/privatefile"
	"github.com/ingot/ingot/internal/lab"
)

var (
	controlPlaneCount = regexp.MustCompile(`(controlPlaneConfiguration:\s+count: )(\d+)`)
	workerCount       = regexp.MustCompile(`(name: md-0\s+count: )(\d+)`)
)

// shape is how many machines a lab has of each role.
type shape struct{ controlPlanes, workers int }

// shapeOf goes by hardware.csv. A lab that has none yet will have as many control plane nodes as are asked for.
func (o Options) shapeOf(spec lab.Spec) shape {
	controlPlanes := min(o.ControlPlanes, len(spec.Machines))
	if rows, err := os.ReadFile(filepath.Join(o.Dir, HardwareFile)); err == nil {
		controlPlanes = bytes.Count(rows, []byte("type=cp"))
	}
	return shape{controlPlanes, len(spec.Machines) - controlPlanes}
}

// lacking returns how many more machines the options ask for. Either number may be negative.
func (o Options) lacking(spec lab.Spec) shape {
	has := o.shapeOf(spec)
	return shape{o.ControlPlanes - has.controlPlanes, o.Nodes - o.ControlPlanes - has.workers}
}

// grow adds machines to the lab and to its two files, and keeps what the user has changed in those.
func grow(ctx context.Context, l *lab.Lab, options Options, more shape, software Software) error {
	had := len(l.Spec().Machines)
	rowsPath, filePath := filepath.Join(l.Dir(), HardwareFile), filepath.Join(l.Dir(), ClusterFile)
	rows, rowsErr := os.ReadFile(rowsPath)
	file, fileErr := os.ReadFile(filePath)
	if err := errors.Join(rowsErr, fileErr); err != nil {
		return err
	}
	grown, err := withCounts(string(file), more)
	if err != nil {
		return err
	}
	if err := l.Add(ctx, options.machines(had+more.controlPlanes, options.onLabsImage(string(file), software))[had:]); err != nil {
		return err
	}
	all := strings.SplitAfter(hardwareText(l.Spec().Machines, had+more.controlPlanes), "\n")
	listed := strings.TrimRight(string(rows), "\n") + "\n" + strings.Join(all[1+had:], "")
	return errors.Join(privatefile.Write(rowsPath, []byte(listed)), privatefile.Write(filePath, []byte(grown)))
}

// onLabsImage goes by the cluster's file, since a lab keeps the user's image when a later command leaves it out.
func (o Options) onLabsImage(file string, software Software) bool {
	return o.Image == "" && strings.Contains(file, "osImageURL: "+strconv.Quote(software.Image))
}

var firstSSHKey = regexp.MustCompile(`ssh-ed25519 [A-Za-z0-9+/=]+`)

// withCounts gives a file that has no workers their group, with the login of the control plane.
func withCounts(file string, more shape) (string, error) {
	if more.workers > 0 && !strings.Contains(file, "workerNodeGroupConfigurations") {
		file = strings.Replace(file, "\n---\n", "\n"+fmt.Sprintf(workerGroupText, 0, Name)+"---\n", 1)
		file = strings.TrimRight(file, "\n") + "\n" + fmt.Sprintf(machineConfigText, Name, "worker", firstSSHKey.FindString(file)+"\n")
	}
	for count, added := range map[*regexp.Regexp]int{controlPlaneCount: more.controlPlanes, workerCount: more.workers} {
		match := count.FindStringSubmatch(file)
		if match == nil && added > 0 {
			return "", fmt.Errorf("the lab cannot find the count to raise in its %s: write it as the first field of its group again", ClusterFile)
		}
		if match != nil {
			old, _ := strconv.Atoi(match[2]) // It is all digits.
			file = strings.Replace(file, match[0], fmt.Sprint(match[1], old+added), 1)
		}
	}
	return file, nil
}
