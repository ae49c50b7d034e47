package v1alpha1

// DiskMissing is the condition of a Workflow whose wipe has not found an installed disk, and has gone on without it.
// Its message is the names of those disks.
const DiskMissing = "DiskMissing"
