package clusterfile

const ignoredFix = "delete it, if the cluster may do without"

// unusedField is a field of EKS Anywhere's that Ingot does not act on.
type unusedField struct {
	name string
	// without completes "so ...": how the cluster differs from what was asked.
	without string
	// protects reports whether a value asks for a protection. It may be nil.
	protects func(node) bool
}

func (u unusedField) report(n node) {
	if n.blank() {
		return
	}
	// The value may be a token or hold a login.
	at := n.placeShowing("")
	if u.protects != nil && u.protects(n) {
		n.report(at.Error("Ingot does not act on this, so "+u.without+", which is less safe than the file asks", ignoredFix))
		return
	}
	n.report(at.Warning("Ingot does not act on this, so "+u.without, ignoredFix))
}

func always(node) bool { return true }

const noRemediation = "an unhealthy machine is never reinstalled by itself"

var (
	unusedInMetadata = []unusedField{
		{"namespace", "a command keeps a new cluster's objects in eksa-system", nil},
		{"labels", "the cluster's objects do not get these labels", nil},
		{"annotations", "they change nothing", nil},
	}
	unusedInCluster = []unusedField{
		{"etcdEncryption", "the key of the Secrets would be on the nodes, and not in a KMS", always},
		{"podIamConfig", "pods get no AWS IAM roles", nil},
		{"gitOpsRef", "Flux is not installed", nil},
		{"packages", "no curated package is installed", nil},
		{"machineHealthCheck", noRemediation, nil},
		{"eksaVersion", "the node image decides the components' versions", nil},
		{"bundlesRef", "the node image decides the components' versions", nil},
		{"licenseToken", "the token is not used", nil},
	}
	unusedInControlPlane = []unusedField{
		{"machineHealthCheck", noRemediation, nil},
		{"skipAdmissionForSystemResources", "admission webhooks see system resources too", nil},
	}
	unusedInWorkers = []unusedField{
		{"machineHealthCheck", noRemediation, nil},
		{"kubernetesVersion", "the group has the cluster's version", nil},
		{"autoscalingConfiguration", "the group keeps one size", nil},
		{"failureDomains", "the setting is ignored", nil},
	}
	unusedInDatacenter = []unusedField{
		{"loadBalancerInterface", "kube-vip uses the NIC that has the default route", nil},
		{"hookIsoURL", "the machines get the ISO of Ingot's own HookOS", nil},
	}
)
