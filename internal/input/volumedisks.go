package input

import "github.com/ingot/ingot/internal/base/finding"

// checkVolumeDisks finds the first row with a disk for volumes in a cluster that makes none.
func (c *checker) checkVolumeDisks() {
	for _, m := range c.Machines {
		if m.VolumeDisk != "" && m.Line != 0 && !c.Cluster.LocalStorage {
			at := finding.Place{File: c.csvPath, Line: m.Line, Field: "volume_disk", Value: m.VolumeDisk}
			c.findings.Add(at.Warning("is not used by a cluster without local volumes", "set addOns.localStorage: true, or leave it empty"))
			return
		}
	}
}
