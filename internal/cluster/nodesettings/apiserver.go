package nodesettings

import (
	"cmp"
	_ "embed"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/ingot/ingot/internal/input/clusterfile"
)

const (
	auditPolicyPath = "/etc/kubernetes/audit-policy.yaml"
	auditLogFolder  = "/var/log/kubernetes"
)

//go:embed audit-policy.yaml
var defaultAuditPolicy string

func (n *node) addAPIServer(plane clusterfile.ControlPlane) {
	server := &n.spec.ClusterConfiguration.APIServer
	server.CertSANs = append(server.CertSANs, plane.CertSANs...)

	args := map[string]string{
		"audit-policy-file":   auditPolicyPath,
		"audit-log-path":      auditLogFolder + "/api-audit.log",
		"audit-log-maxage":    "30",
		"audit-log-maxbackup": "10",
		"audit-log-maxsize":   "100",
		"profiling":           "false",
	}
	maps.Copy(args, plane.APIServerExtraArgs)
	server.ExtraArgs = slices.DeleteFunc(server.ExtraArgs, func(base bootstrapv1.Arg) bool {
		_, replaced := args[base.Name]
		return replaced
	})
	for _, name := range slices.Sorted(maps.Keys(args)) {
		server.ExtraArgs = append(server.ExtraArgs, bootstrapv1.Arg{Name: name, Value: new(args[name])})
	}

	n.write(auditPolicyPath, "0600", []byte(cmp.Or(plane.AuditPolicy, defaultAuditPolicy)))
	server.ExtraVolumes = append(server.ExtraVolumes, readOnlyFile("audit-policy", auditPolicyPath),
		bootstrapv1.HostPathMount{Name: "audit-log", HostPath: auditLogFolder, MountPath: auditLogFolder, PathType: corev1.HostPathDirectoryOrCreate})

	// The API server runs in a container, and would not see a file that a flag names.
	values := slices.Collect(maps.Values(args))
	for i, file := range plane.Files {
		if file.Path != auditPolicyPath && slices.Contains(values, file.Path) {
			server.ExtraVolumes = append(server.ExtraVolumes, readOnlyFile(fmt.Sprintf("file-%d", i+1), file.Path))
		}
	}
}

func readOnlyFile(name, path string) bootstrapv1.HostPathMount {
	return bootstrapv1.HostPathMount{Name: name, HostPath: path, MountPath: path, ReadOnly: new(true), PathType: corev1.HostPathFile}
}
