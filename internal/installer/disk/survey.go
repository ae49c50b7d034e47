package disk

// Summary is what can be told of a disk without changing it.
type Summary struct {
	Disk
	WWN string
	// StableName is empty if the disk has no name that is its own at every boot.
	StableName string
	// Blank is false for a disk that cannot be read.
	Blank bool
}

// Survey describes the machine's real disks that can be written to.
func Survey() (summaries []Summary) {
	disks := list("/")
	for _, d := range disks {
		if d.virtual || d.readOnly {
			continue
		}
		holdsData, err := d.HoldsData()
		summaries = append(summaries, Summary{Disk: d, WWN: d.wwn, StableName: stableName(d, disks), Blank: err == nil && !holdsData})
	}
	return summaries
}
