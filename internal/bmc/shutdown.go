package bmc

import bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"

// ShutDown returns the tasks of a Job that switches a machine off, and asks its OS first.
func ShutDown() []bmcv1.Action {
	return []bmcv1.Action{{PowerAction: new(bmcv1.PowerSoftOff)}, {PowerAction: new(bmcv1.PowerHardOff)}}
}
