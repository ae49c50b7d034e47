package nodesettings

import "github.com/ingot/ingot/internal/installer/nodeprogram"

// The kubelet must see its mounts, so it can have no view of its own. Its start has no time limit, since it may have a restored volume to copy.
const volumesUnit = `[Unit]
Description=Make and mount Ingot's local volumes
PartOf=ingot-node.service
Before=kubelet.service
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart=` + nodeprogram.Path + ` keep-volumes
TimeoutStartSec=infinity
Restart=always
RestartSec=2
NoNewPrivileges=yes
RestrictAddressFamilies=AF_UNIX
`

// addVolumeKeeper starts it before kubeadm, since a restored volume can move only while no pod runs.
func (n *node) addVolumeKeeper() {
	n.addUnit("/etc/systemd/system/ingot-node-volumes.service", volumesUnit)
	n.before("systemctl start ingot-node-volumes.service || exit 1")
}
