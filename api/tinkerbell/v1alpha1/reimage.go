package v1alpha1

// ReimageAnnotation lets, when "true", a Workflow's actions erase a disk
// that they would refuse for fear of losing data. A Cluster hands it on to the
// Workflows that install its machines.
const ReimageAnnotation = "ingot/reimage"
