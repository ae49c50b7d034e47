package nodesettings

import (
	"fmt"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
)

// kubeadm has each program probed over TLS every second, and killed after 80 slow ones.
// With one thread at work, a program wakes the other CPU less often, and a task switch is what costs most there.
const emulatedPod = `spec:
  containers:
  - name: %s
    env: [{name: GOMAXPROCS, value: "1"}, {name: GOGC, value: "300"}]
    startupProbe: {periodSeconds: 5, failureThreshold: 180}
    livenessProbe: {periodSeconds: 60, timeoutSeconds: 60}
    resources: {requests: {cpu: %s}}
    %s
`

// Linux switches between busy tasks at every tick, and an emulated CPU then spends much of the next
// one on filling its caches again. A kernel that Secure Boot has locked down refuses the setting.
const longTimeSlices = "mount -t debugfs debugfs /sys/kernel/debug 2>/dev/null; " +
	"echo 20000000 2>/dev/null >/sys/kernel/debug/sched/base_slice_ns || true"

// ForEmulation suits a control plane to CPUs that stall for seconds. There a program that has lost
// its lease or missed its probes restarts, and its start then starves the next.
func ForEmulation(spec *bootstrapv1.KubeadmConfigSpec) {
	n, cluster := node{spec: spec}, &spec.ClusterConfiguration
	n.before(longTimeSlices)
	// The lab may have only one CPU for the node. The requests fit that, and favour etcd, for which all the others wait.
	for _, node := range []*bootstrapv1.NodeRegistrationOptions{&spec.InitConfiguration.NodeRegistration, &spec.JoinConfiguration.NodeRegistration} {
		node.IgnorePreflightErrors = append(node.IgnorePreflightErrors, "NumCPU")
	}
	for _, pod := range []struct{ name, cpu, readiness string }{
		{"etcd", "350m", "readinessProbe: {periodSeconds: 5}"},
		{"kube-apiserver", "200m", "readinessProbe: {periodSeconds: 5, timeoutSeconds: 30}"},
		{"kube-controller-manager", "60m", ""},
		// An older scheduler has no such probe to patch.
		{"kube-scheduler", "40m", "readinessProbe: {periodSeconds: 10, httpGet: {scheme: HTTPS, host: 127.0.0.1, port: 10259, path: /healthz}}"},
	} {
		n.write(patchFolder+"/"+pod.name+"0+strategic.yaml", "0644", fmt.Appendf(nil, emulatedPod, pod.name, pod.cpu, pod.readiness))
	}
	// The API server would fail its own probes, however patient they are, once etcd took 2 seconds.
	cluster.APIServer.ExtraArgs = append(cluster.APIServer.ExtraArgs,
		bootstrapv1.Arg{Name: "etcd-healthcheck-timeout", Value: new("25s")},
		bootstrapv1.Arg{Name: "etcd-readycheck-timeout", Value: new("25s")})
	leases := []bootstrapv1.Arg{
		{Name: "leader-elect-lease-duration", Value: new("60s")},
		{Name: "leader-elect-renew-deadline", Value: new("50s")},
		{Name: "leader-elect-retry-period", Value: new("8s")},
	}
	cluster.ControllerManager.ExtraArgs = append(cluster.ControllerManager.ExtraArgs, leases...)
	cluster.Scheduler.ExtraArgs = leases
	// An only node needs these too, since any that join it later copy its settings.
	cluster.Etcd.Local.ExtraArgs = []bootstrapv1.Arg{
		{Name: "heartbeat-interval", Value: new("500")},
		{Name: "election-timeout", Value: new("5000")},
		// etcd logs three lines for each slow request, which slows the next.
		{Name: "log-level", Value: new("error")},
	}
}
