package v1alpha1

// ReimageAnnotation lets, when "true", a Workflow's actions erase a disk
// that they would refuse for fear of losing data. A Cluster hands it on to the
// Workflows that install its machines.
const ReimageAnnotation = "ingot/reimage"

// DiskRefused is the condition of a Workflow that failed because a disk holds an
// install or a node that nobody agreed to erase.
const DiskRefused = "DiskRefused"
