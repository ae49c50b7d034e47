package bmc

import (
	"cmp"
	"context"
	"slices"
	"strings"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
)

const (
	usualIPMIPort  = 623
	usualHTTPSPort = 443
	usualHTTPPort  = 80
)

// protocol is a way to log in.
type protocol int

const (
	byIPMI protocol = iota
	byRedfish
)

// redfishNames are the drivers of Tinkerbell that speak Redfish.
var redfishNames = []string{"gofish", "redfish", "dell", "supermicro", "openbmc"}

func (b BMC) options() bmcv1.ProviderOptions {
	options := *cmp.Or(b.connection.ProviderOptions, &bmcv1.ProviderOptions{})
	options.Redfish = cmp.Or(options.Redfish, &bmcv1.RedfishOptions{})
	options.IPMITool = cmp.Or(options.IPMITool, &bmcv1.IPMIToolOptions{})
	return options
}

func (b BMC) checkOptions() error {
	var way string
	switch options := b.options(); {
	case options.RPC != nil:
		way = "an RPC service"
	case options.IntelAMT != nil:
		way = "Intel AMT"
	case options.HomeAssistant != nil:
		way = "Home Assistant"
	default:
		return nil
	}
	return b.fail(Unsupported, "is to be driven through "+way+", which Ingot does not do",
		"take that out of providerOptions to use Redfish or IPMI, or remove the Hardware's bmcRef and use the power button")
}

func (b BMC) ipmiPort() int {
	return cmp.Or(b.options().IPMITool.Port, b.connection.Port, usualIPMIPort)
}

func (b BMC) redfishPort() (scheme string, port int, isUsual bool) {
	scheme, usual := "https", usualHTTPSPort
	if strings.HasPrefix(b.connection.Host, "http://") {
		scheme, usual = "http", usualHTTPPort
	}
	port = cmp.Or(b.options().Redfish.Port, usual)
	return scheme, port, port == usual
}

// protocols returns the ways to log in, in the order in which to try them.
//
// An unusual port may lead to one of several BMCs behind one address. The other
// protocol's usual port could then be another machine's, and is not tried unasked.
// Nor is IPMI if a System is named, since it cannot tell one System of a BMC from another.
func (b BMC) protocols() (tried []protocol) {
	order := b.options().PreferredOrder
	place := func(names ...string) int {
		return slices.IndexFunc(order, func(name string) bool { return slices.Contains(names, strings.ToLower(name)) })
	}
	redfishPlace, ipmiPlace := place(redfishNames...), place("ipmitool", "ipmi")
	_, _, redfishIsUsual := b.redfishPort()
	ipmiIsUsual := b.ipmiPort() == usualIPMIPort
	namesSystem := b.options().Redfish.SystemName != ""
	if ipmiPlace >= 0 || !ipmiIsUsual || redfishIsUsual && !namesSystem {
		tried = append(tried, byIPMI)
	}
	if redfishPlace >= 0 || !redfishIsUsual || ipmiIsUsual || namesSystem {
		tried = append(tried, byRedfish)
	}
	// As in Tinkerbell, IPMI comes first if neither is named.
	if redfishPlace >= 0 && (ipmiPlace < 0 || redfishPlace < ipmiPlace) {
		slices.Reverse(tried)
	}
	return tried
}

func (b BMC) tries(p protocol) bool { return slices.Contains(b.protocols(), p) }

// open logs in, but only once the BMC's certificate has been pinned or checked.
func (b *BMC) open(ctx context.Context, p protocol, isFirstChoice bool) (session, error) {
	var err error
	if scheme, _, _ := b.redfishPort(); p == byRedfish && scheme == "https" {
		err = b.Pin(ctx)
	} else {
		err = b.checkBefore(ctx, isFirstChoice)
	}
	switch {
	case err != nil:
		return nil, err
	case p == byRedfish:
		return b.openRedfish(ctx)
	}
	return b.openIPMI(ctx)
}
