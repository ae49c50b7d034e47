package nodesettings

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
)

// hardeningPath sorts between Ingot's other patch and the user's.
const hardeningPath = patchFolder + "/kubeletconfiguration0a+strategic.json"

// kubeletHardening has sets of settings that the kubelet checks against each other. So the
// user who names any field that rivals a set gets none of it.
var kubeletHardening = []struct {
	settings map[string]any
	rivals   []string
}{{
	// This is about what the system, containerd and the kubelet take on a small node.
	settings: map[string]any{"systemReserved": map[string]string{"memory": "256Mi", "ephemeral-storage": "1Gi", "pid": "1000"}},
	rivals:   []string{"systemReserved", "kubeReserved", "reservedMemory"},
}, {
	// Ubuntu lets nothing delay a shutdown for longer, and a kubelet that is granted less than it asks for delays none.
	settings: map[string]any{"shutdownGracePeriod": "30s", "shutdownGracePeriodCriticalPods": "10s"},
	rivals:   []string{"shutdownGracePeriod", "shutdownGracePeriodCriticalPods", "shutdownGracePeriodByPodPriority"},
}}

// strongCiphers are those of TLS 1.2 that have forward secrecy and authenticated encryption.
var strongCiphers = []string{
	"TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384", "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256",
	"TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256",
}

// Images differ in where they have the kubelet's unit.
const closeKubeletFiles = `find /var/lib/kubelet/config.yaml /etc/systemd/system/kubelet.service* /usr/lib/systemd/system/kubelet.service* ` +
	`-type f -exec chmod 600 '{}' + 2>/dev/null || true`

// Harden adds the defaults that keep pods from starving the system, stop them gracefully at a shutdown, and
// meet the CIS benchmark where kubeadm does not. kubelet is the group's own kubeletConfiguration. It comes before Apply.
func Harden(spec *bootstrapv1.KubeadmConfigSpec, kubelet json.RawMessage, controlPlane bool) error {
	own, settings := map[string]any{}, map[string]any{}
	if len(kubelet) > 0 {
		if err := json.Unmarshal(kubelet, &own); err != nil {
			return err
		}
	}
	for _, set := range kubeletHardening {
		if !slices.ContainsFunc(set.rivals, func(field string) bool { return own[field] != nil }) {
			maps.Copy(settings, set.settings)
		}
	}
	patch, err := json.Marshal(settings)
	n := node{spec: spec}
	n.write(hardeningPath, "0644", patch)
	n.after(closeKubeletFiles)
	if !controlPlane {
		return err
	}
	cluster := &spec.ClusterConfiguration
	noProfiling := bootstrapv1.Arg{Name: "profiling", Value: new("false")}
	cluster.APIServer.ExtraArgs = append(cluster.APIServer.ExtraArgs,
		bootstrapv1.Arg{Name: "tls-cipher-suites", Value: new(strings.Join(strongCiphers, ","))})
	// Each graceful shutdown leaves its pods behind as finished ones.
	cluster.ControllerManager.ExtraArgs = append(cluster.ControllerManager.ExtraArgs,
		noProfiling, bootstrapv1.Arg{Name: "terminated-pod-gc-threshold", Value: new("1000")})
	cluster.Scheduler.ExtraArgs = append(cluster.Scheduler.ExtraArgs, noProfiling)
	return err
}

// IsHardened tells whether a configuration has had Harden.
func IsHardened(spec bootstrapv1.KubeadmConfigSpec) bool { return hasFile(spec, hardeningPath) }
