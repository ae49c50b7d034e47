package preflight

import (
	"net/netip"

	"github.com/ingot/ingot/internal/base/finding"
)

// Standby runs the checks that hold while another replica serves: that one has the ports, and
// would be taken for a foreign DHCP server. It returns the subnet that this one would serve on.
func Standby(request Request) (netip.Prefix, finding.List) {
	_, findings := checkPrivileges(request.Mode)
	place, placeFindings := choosePlace(request)
	if findings.Add(placeFindings...); place == nil {
		return netip.Prefix{}, findings
	}
	return place.address.Masked(), findings
}
