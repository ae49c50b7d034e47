package nodesettings

import "encoding/json"

const patchFolder = "/etc/kubernetes/patches"

// kubeletDefaults are EKS Anywhere's. It passes them as flags, which would
// silently win over the cluster file's kubeletConfiguration.
const kubeletDefaults = `readOnlyPort: 0
authentication:
  anonymous:
    enabled: false
tlsCipherSuites:
- TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256
`

// addKubelet writes patches, which kubeadm applies in the order of their names.
func (n *node) addKubelet(resolvConf string, settings json.RawMessage, controlPlane bool) {
	defaults := kubeletDefaults
	if resolvConf != "" {
		defaults += "resolvConf: " + quotePath(resolvConf) + "\n"
	}
	n.write(patchFolder+"/kubeletconfiguration0+strategic.yaml", "0644", []byte(defaults))
	if len(settings) > 0 {
		n.write(patchFolder+"/kubeletconfiguration1+strategic.json", "0644", settings)
	}
	n.spec.JoinConfiguration.Patches.Directory = patchFolder
	if controlPlane {
		n.spec.InitConfiguration.Patches.Directory = patchFolder
	}
}
