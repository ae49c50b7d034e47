package v1alpha1

// ReimageAnnotation on a Workflow holds the UID of one Hardware. On that machine, the Workflow's actions may erase an
// install or a node that they would otherwise refuse. Hardware gets a new UID in every store, so a copy allows nothing.
const ReimageAnnotation = "ingot/reimage"

// DiskRefused is the condition of a Workflow that failed because a disk holds an
// install or a node that nobody agreed to erase.
const DiskRefused = "DiskRefused"
