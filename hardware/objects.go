package hardware

import (
	"maps"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

const (
	namespace = "eksa-system"
	// leaseTime is the longest lease short of DHCP's "infinite".
	leaseTime  = 1<<32 - 2
	familyIPv4 = 4
)

// Hardware returns the object that EKS Anywhere makes of the same row.
func (m Machine) Hardware() *tinkv1.Hardware {
	address, gateway := m.Address.Addr().String(), m.Gateway.String()
	netmask := m.NIC().Netmask()
	dhcp := &tinkv1.DHCP{
		MAC:       m.MAC.String(),
		Hostname:  m.Hostname,
		LeaseTime: leaseTime,
		Arch:      m.Arch,
		UEFI:      true,
		BondMode:  string(m.Bond),
		MTU:       m.MTU,
		IP:        &tinkv1.IP{Address: address, Netmask: netmask, Gateway: gateway, Family: familyIPv4},
	}
	for _, server := range m.Nameservers {
		dhcp.NameServers = append(dhcp.NameServers, server.String())
	}
	for _, port := range m.OtherPorts {
		dhcp.OtherPorts = append(dhcp.OtherPorts, port.String())
	}
	if m.VLAN != 0 {
		dhcp.VLANID = strconv.Itoa(m.VLAN)
	}
	if m.IPv6Address.IsValid() {
		dhcp.IPv6 = &tinkv1.IPv6{Address: m.IPv6Address.String()}
		if m.IPv6Gateway.IsValid() {
			dhcp.IPv6.Gateway = m.IPv6Gateway.String()
		}
	}
	hardware := &tinkv1.Hardware{
		TypeMeta:   metav1.TypeMeta{APIVersion: tinkv1.GroupVersion.String(), Kind: "Hardware"},
		ObjectMeta: metav1.ObjectMeta{Name: m.Hostname, Namespace: namespace, Labels: maps.Clone(m.Labels)},
		Spec: tinkv1.HardwareSpec{
			Disks: []tinkv1.Disk{{Device: m.Disk}}, VolumeDisk: m.VolumeDisk,
			Interfaces: []tinkv1.Interface{{
				DHCP:    dhcp,
				Netboot: &tinkv1.Netboot{AllowPXE: new(true), AllowWorkflow: new(true)},
			}},
			Metadata: &tinkv1.HardwareMetadata{
				Facility: &tinkv1.MetadataFacility{FacilityCode: "onprem", PlanSlug: "c2.medium.x86"},
				Instance: &tinkv1.MetadataInstance{
					ID:              m.MAC.String(),
					Hostname:        m.Hostname,
					AllowPxe:        true,
					AlwaysPxe:       true,
					OperatingSystem: &tinkv1.MetadataInstanceOperatingSystem{},
					Ips: []*tinkv1.MetadataInstanceIP{
						{Address: address, Netmask: netmask, Gateway: gateway, Family: familyIPv4, Public: true},
					},
				},
			},
		},
	}
	if m.BMC != nil {
		hardware.Spec.BMCRef = &corev1.TypedLocalObjectReference{Kind: "Machine", Name: m.bmcName()}
	}
	return hardware
}

// BMCObjects returns the object to which Hardware refers, and the Secret that
// holds its login. Both are nil for a machine without a BMC.
func (m Machine) BMCObjects() (*bmcv1.Machine, *corev1.Secret) {
	if m.BMC == nil {
		return nil, nil
	}
	secret := &corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{
			Name:      m.bmcName() + "-auth",
			Namespace: namespace,
			Labels:    map[string]string{"clusterctl.cluster.x-k8s.io/move": "true"},
		},
		Type: corev1.SecretTypeBasicAuth,
		Data: map[string][]byte{
			corev1.BasicAuthUsernameKey: []byte(m.BMC.Username),
			corev1.BasicAuthPasswordKey: []byte(m.BMC.Password.Reveal()),
		},
	}
	connection := bmcv1.Connection{
		Host:            m.BMC.Host,
		AuthSecretRef:   corev1.SecretReference{Name: secret.Name, Namespace: namespace},
		InsecureTLS:     true,
		ProviderOptions: &bmcv1.ProviderOptions{PreferredOrder: []string{"gofish"}},
	}
	switch m.BMC.Scheme {
	case "ipmi":
		connection.Port = m.BMC.Port
		connection.ProviderOptions.PreferredOrder = []string{"ipmitool"}
	case "http":
		// The kind has no field for the scheme, and a bare host means HTTPS.
		connection.Host = "http://" + bracketed(m.BMC.Host)
		fallthrough
	default:
		if m.BMC.Port != 0 || m.BMC.System != "" {
			connection.ProviderOptions.Redfish = &bmcv1.RedfishOptions{Port: m.BMC.Port, SystemName: m.BMC.System}
		}
		if m.BMC.Scheme == "" && m.BMC.System == "" {
			// A bare port may be that of either protocol.
			connection.Port = m.BMC.Port
		}
	}
	return &bmcv1.Machine{
		TypeMeta:   metav1.TypeMeta{APIVersion: bmcv1.GroupVersion.String(), Kind: "Machine"},
		ObjectMeta: metav1.ObjectMeta{Name: m.bmcName(), Namespace: namespace},
		Spec:       bmcv1.MachineSpec{Connection: connection},
	}, secret
}

func (m Machine) bmcName() string { return "bmc-" + m.Hostname }

// bracketed returns host as a URL spells it.
func bracketed(host string) string {
	withColon := net.JoinHostPort(host, "")
	return withColon[:len(withColon)-1]
}
