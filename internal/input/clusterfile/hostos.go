package clusterfile

import (
	"crypto/x509"
	"encoding/pem"
	"net/netip"
	"reflect"
	"regexp"
	"strings"

	"github.com/ingot/ingot/internal/installer/bootconfig"
)

// HostOS is a machine config's hostOSConfiguration. All but NTPServers are
// read for Bottlerocket only.
type HostOS struct {
	NTPServers []string `json:"NTPServers"`
	// CertBundles maps a name to certificates in PEM.
	CertBundles         map[string]string   `json:"CertBundles"`
	BottlerocketKubelet BottlerocketKubelet `json:"BottlerocketKubelet"`
	Sysctls             map[string]string   `json:"Sysctls"`
	KernelParameters    map[string][]string `json:"KernelParameters"`
}

// BottlerocketKubelet is the kubelet's settings that Bottlerocket offers. The
// YAML names are the cluster file's, and the TOML names Bottlerocket's.
type BottlerocketKubelet struct {
	AllowedUnsafeSysctls            []string          `json:"AllowedUnsafeSysctls" yaml:"allowedUnsafeSysctls" toml:"allowed-unsafe-sysctls,omitempty"`
	ClusterDNSIPs                   []netip.Addr      `json:"ClusterDNSIPs" yaml:"clusterDNSIPs" toml:"cluster-dns-ip,omitempty"`
	ClusterDomain                   string            `json:"ClusterDomain" yaml:"clusterDomain" toml:"cluster-domain,omitempty"`
	ContainerLogMaxFiles            *int32            `json:"ContainerLogMaxFiles" yaml:"containerLogMaxFiles" toml:"container-log-max-files"`
	ContainerLogMaxSize             string            `json:"ContainerLogMaxSize" yaml:"containerLogMaxSize" toml:"container-log-max-size,omitempty"`
	CPUCFSQuota                     *bool             `json:"CPUCFSQuota" yaml:"cpuCFSQuota" toml:"cpu-cfs-quota-enforced"`
	CPUManagerPolicy                string            `json:"CPUManagerPolicy" yaml:"cpuManagerPolicy" toml:"cpu-manager-policy,omitempty"`
	CPUManagerPolicyOptions         map[string]string `json:"CPUManagerPolicyOptions" yaml:"cpuManagerPolicyOptions" toml:"-"`
	CPUManagerReconcilePeriod       string            `json:"CPUManagerReconcilePeriod" yaml:"cpuManagerReconcilePeriod" toml:"cpu-manager-reconcile-period,omitempty"`
	EventBurst                      *int32            `json:"EventBurst" yaml:"eventBurst" toml:"event-burst"`
	EventRecordQPS                  *int32            `json:"EventRecordQPS" yaml:"eventRecordQPS" toml:"event-qps"`
	EvictionHard                    map[string]string `json:"EvictionHard" yaml:"evictionHard" toml:"eviction-hard,omitempty"`
	EvictionMaxPodGracePeriod       *uint32           `json:"EvictionMaxPodGracePeriod" yaml:"evictionMaxPodGracePeriod" toml:"eviction-max-pod-grace-period"`
	EvictionSoft                    map[string]string `json:"EvictionSoft" yaml:"evictionSoft" toml:"eviction-soft,omitempty"`
	EvictionSoftGracePeriod         map[string]string `json:"EvictionSoftGracePeriod" yaml:"evictionSoftGracePeriod" toml:"eviction-soft-grace-period,omitempty"`
	ImageGCHighThresholdPercent     *uint8            `json:"ImageGCHighThresholdPercent" yaml:"imageGCHighThresholdPercent" toml:"image-gc-high-threshold-percent"`
	ImageGCLowThresholdPercent      *uint8            `json:"ImageGCLowThresholdPercent" yaml:"imageGCLowThresholdPercent" toml:"image-gc-low-threshold-percent"`
	KubeAPIBurst                    *int32            `json:"KubeAPIBurst" yaml:"kubeAPIBurst" toml:"kube-api-burst"`
	KubeAPIQPS                      *int32            `json:"KubeAPIQPS" yaml:"kubeAPIQPS" toml:"kube-api-qps"`
	KubeReserved                    map[string]string `json:"KubeReserved" yaml:"kubeReserved" toml:"kube-reserved,omitempty"`
	MaxPods                         uint32            `json:"MaxPods" yaml:"maxPods" toml:"max-pods,omitempty"`
	MemoryManagerPolicy             string            `json:"MemoryManagerPolicy" yaml:"memoryManagerPolicy" toml:"memory-manager-policy,omitempty"`
	PodPidsLimit                    *int64            `json:"PodPidsLimit" yaml:"podPidsLimit" toml:"pod-pids-limit"`
	RegistryBurst                   *int32            `json:"RegistryBurst" yaml:"registryBurst" toml:"registry-burst"`
	RegistryPullQPS                 *int32            `json:"RegistryPullQPS" yaml:"registryPullQPS" toml:"registry-qps"`
	ShutdownGracePeriod             string            `json:"ShutdownGracePeriod" yaml:"shutdownGracePeriod" toml:"shutdown-grace-period,omitempty"`
	ShutdownGracePeriodCriticalPods string            `json:"ShutdownGracePeriodCriticalPods" yaml:"shutdownGracePeriodCriticalPods" toml:"shutdown-grace-period-for-critical-pods,omitempty"`
	SystemReserved                  map[string]string `json:"SystemReserved" yaml:"systemReserved" toml:"system-reserved,omitempty"`
	TopologyManagerPolicy           string            `json:"TopologyManagerPolicy" yaml:"topologyManagerPolicy" toml:"topology-manager-policy,omitempty"`
	TopologyManagerScope            string            `json:"TopologyManagerScope" yaml:"topologyManagerScope" toml:"topology-manager-scope,omitempty"`
}

// bottlerocketKubeletFields returns the YAML names of BottlerocketKubelet's fields, in order.
func bottlerocketKubeletFields() (names []string) {
	for field := range reflect.TypeFor[BottlerocketKubelet]().Fields() {
		names = append(names, field.Tag.Get("yaml"))
	}
	return names
}

var (
	unusedWithoutBottlerocket = []unusedField{
		{"certBundles", "the nodes do not trust these certificates", nil},
		{"bottlerocketConfiguration", "the settings are ignored", nil},
	}

	bundleName = regexp.MustCompile(`^[A-Za-z0-9-]{1,76}$`)
	sysctlName = regexp.MustCompile(`^[A-Za-z0-9_-]+([./][A-Za-z0-9_-]+)*$`)
)

func (n node) hostOS(osFamily string) HostOS {
	if osFamily != Bottlerocket {
		return HostOS{NTPServers: n.object(unusedWithoutBottlerocket, "ntpConfiguration").get("ntpConfiguration").ntpServers()}
	}
	fields := n.object(nil, "ntpConfiguration", "certBundles", "bottlerocketConfiguration")
	settings := fields.get("bottlerocketConfiguration").object(nil, "kubernetes", "kernel", "boot")
	return HostOS{
		NTPServers:          fields.get("ntpConfiguration").ntpServers(),
		CertBundles:         fields.get("certBundles").certBundles(),
		BottlerocketKubelet: settings.get("kubernetes").bottlerocketKubelet(),
		Sysctls:             settings.get("kernel").object(nil, "sysctlSettings").get("sysctlSettings").sysctls(),
		KernelParameters:    settings.get("boot").object(nil, "bootKernelParameters").get("bootKernelParameters").kernelParameters(),
	}
}

// maxNTPServers is the limit of Cluster API.
const maxNTPServers = 100

func (n node) ntpServers() (servers []string) {
	for _, item := range n.object(nil, "servers").get("servers").itemsUpTo(maxNTPServers, "a few are enough") {
		if server := item.text(); isHost(server, true) {
			servers = append(servers, strings.ToLower(server))
		} else {
			item.fail("is neither an IP address nor a DNS name", "give one time server in each item, with no scheme or port")
		}
	}
	return servers
}

func (n node) certBundles() map[string]string {
	bundles := map[string]string{}
	for _, item := range n.items() {
		fields := item.object(nil, "name", "data")
		nameAt, dataAt := fields.get("name"), fields.get("data")
		// EKS Anywhere's example has an underscore, which Bottlerocket refuses in a name.
		name := strings.ReplaceAll(nameAt.text(), "_", "-")
		data := onlyCertificates(dataAt.text())
		if _, taken := bundles[name]; taken || !bundleName.MatchString(name) {
			nameAt.fail("cannot name this bundle", "give each bundle a name of its own, of up to 76 letters, digits, '-' and '_'")
		}
		if data == "" {
			dataAt.report(dataAt.placeShowing("").Error("must hold certificates in PEM, and no key", `write "data: |", and paste the certificates below it with their BEGIN and END lines`))
		}
		bundles[name] = data
	}
	return bundles
}

// onlyCertificates returns PEM without the text around its blocks, or "" if
// any block is not a certificate.
func onlyCertificates(text string) string {
	var certificates []byte
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return ""
		}
		certificates = append(certificates, pem.EncodeToMemory(block)...)
	}
	return string(certificates)
}

func (n node) bottlerocketKubelet() (kubelet BottlerocketKubelet) {
	names := bottlerocketKubeletFields()
	fields := n.object(nil, names...)
	for i, name := range names {
		given, field := fields.get(name), reflect.ValueOf(&kubelet).Elem().Field(i)
		if given.yaml != nil && given.yaml.Decode(field.Addr().Interface()) != nil {
			given.fail("is not a value that this setting takes", "give "+kubeletValueForm(field.Interface()))
			field.SetZero()
		}
	}
	return kubelet
}

func kubeletValueForm(value any) string {
	switch value.(type) {
	case string:
		return "a single value"
	case *bool:
		return "true or false"
	case []string:
		return "a list"
	case []netip.Addr:
		return "a list of IP addresses"
	case map[string]string:
		return `indented "name: value" lines`
	}
	return "a whole number in the kubelet's range for it"
}

func (n node) sysctls() map[string]string {
	sysctls := map[string]string{}
	for _, e := range n.entries() {
		if !sysctlName.MatchString(e.key) {
			e.report(e.placeShowing(e.key).Error("is not the name of a sysctl", "write a name such as vm.max_map_count"))
		}
		sysctls[e.key] = e.requiredText("give the sysctl a value")
	}
	return sysctls
}

func (n node) kernelParameters() map[string][]string {
	parameters := map[string][]string{}
	for _, e := range n.entries() {
		values := []string{}
		for _, item := range e.items() {
			values = append(values, item.text())
		}
		parameters[e.key] = values
	}
	if _, err := bootconfig.Encode(parameters, nil); err != nil {
		for problem := range strings.SplitSeq(err.Error(), "\n") {
			n.fail(problem, `write each parameter with a list of values, such as console: [tty0, "ttyS1,115200n8"]`)
		}
	}
	return parameters
}
