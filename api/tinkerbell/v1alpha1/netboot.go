package v1alpha1

// AllowsWorkflow tells whether a Workflow may run on the machine through the NIC that has mac.
// If that NIC does not say, any other that has allowWorkflow: false speaks for the whole machine.
func (h *Hardware) AllowsWorkflow(mac string) bool {
	allowed := true
	for _, nic := range h.Spec.Interfaces {
		if nic.Netboot == nil || nic.Netboot.AllowWorkflow == nil {
			continue
		}
		if nic.DHCP != nil && nic.DHCP.MAC == mac {
			return *nic.Netboot.AllowWorkflow
		}
		allowed = allowed && *nic.Netboot.AllowWorkflow
	}
	return allowed
}
