package clusterfile

import "strings"

// HostOS is a machine config's hostOSConfiguration.
type HostOS struct {
	NTPServers []string
}

var unusedInHostOS = []unusedField{
	{"certBundles", "the nodes do not trust these certificates", nil},
	{"bottlerocketConfiguration", "the settings are ignored", nil},
}

func (n node) hostOS(string) (g HostOS) {
	ntp := n.object(unusedInHostOS, "ntpConfiguration").get("ntpConfiguration")
	for _, item := range ntp.object(nil, "servers").get("servers").items() {
		if server := item.text(); isHost(server, true) {
			g.NTPServers = append(g.NTPServers, strings.ToLower(server))
		} else {
			item.fail("is neither an IP address nor a DNS name", "give one time server in each item, with no scheme or port")
		}
	}
	return g
}
