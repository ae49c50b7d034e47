// Package localstorage is a default StorageClass whose volumes are folders on the
// nodes. It needs no container image, since a small script on each node follows the claims.
package localstorage

import (
	_ "embed"
	"encoding/base64"
	"fmt"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
)

const scriptPath = "/usr/local/sbin/ingot-local-storage"

//go:embed local-storage.sh
var script []byte

// Manifest has the objects that the cluster needs besides the nodes' scripts.
//
//go:embed objects.yaml
var Manifest []byte

const unit = `[Unit]
Description=Make volumes for the claims of the StorageClass local
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
ExecStart=` + scriptPath + ` %s
Restart=always
RestartSec=10

[Install]
WantedBy=multi-user.target
`

// Apply adds the script to a node's configuration. nodeName may be a placeholder.
func Apply(spec *bootstrapv1.KubeadmConfigSpec, nodeName string) {
	spec.Files = append(spec.Files,
		// Encoding hides the script's braces from cloud-init's template engine.
		bootstrapv1.File{Path: scriptPath, Permissions: "0755", Encoding: bootstrapv1.Base64, Content: base64.StdEncoding.EncodeToString(script)},
		bootstrapv1.File{Path: "/etc/systemd/system/ingot-local-storage.service", Permissions: "0644", Content: fmt.Sprintf(unit, nodeName)})
	spec.PostKubeadmCommands = append(spec.PostKubeadmCommands, "systemctl enable --now --no-reload ingot-local-storage.service")
}
