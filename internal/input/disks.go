package input

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/installer/installtemplate"
)

// computed stands for a value that a template works out for each machine.
const computed = "COMPUTED"

// checkDisks finds a template that would erase another disk than the one that a row names.
func (c *checker) checkDisks() {
	for _, p := range c.pools {
		erased := fixedDisks(p.NodeGroup)
		if len(erased) == 0 || p.Count == 0 {
			continue
		}
		for _, m := range p.best() {
			isRowsDisk := func(name string) bool {
				target, err := disk.ParseTarget(name)
				return err == nil && target.String() == m.Disk
			}
			// With auto the machine has one disk, which any name that finds a disk must mean.
			if m.Disk == "" || m.Disk == "auto" || slices.ContainsFunc(erased, isRowsDisk) {
				continue
			}
			c.findings.Add(p.At.Template.Error(
				fmt.Sprintf("the template erases %s, and the disk of the machine at %s is %s", strings.Join(erased, " and "), c.where(m), m.Disk),
				`write DEST_DISK: "{{ index .Hardware.Disks 0 }}" in the template, or name the same disk in both`))
			break
		}
	}
}

// fixedDisks returns the disks that the group's own template erases, unless it works any out.
func fixedDisks(group clusterfile.NodeGroup) []string {
	var template struct{ Tasks []tinkv1.Task }
	if yaml.Unmarshal([]byte(group.TemplateWithout(computed)), &template) != nil {
		return nil // Only its rendering is YAML.
	}
	erased := installtemplate.ErasedDisks(template.Tasks)
	if slices.ContainsFunc(erased, func(name string) bool { return strings.Contains(name, computed) }) {
		return nil
	}
	return erased
}
