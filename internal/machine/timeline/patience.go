package timeline

import "time"

// explanation is a symptom with its likely causes, the likeliest first. In the
// advice of a wait, MACHINE and HWADDR stand for the machine's name and MAC.
// docs/troubleshooting.md has a section for each symptom.
type explanation struct {
	symptom string
	advice  []string
}

// wait is the stretch between one sign of life and the next.
type wait struct {
	after point
	// stage is the one that the machine has yet to pass.
	stage    Stage
	patience time.Duration
	explanation
}

var silentAgent = explanation{"the agent has gone silent", []string{
	"The machine lost power or its link, or was restarted. Check its cable and console. A new netboot starts the install again.",
	"Its kernel or agent crashed. `ingot logs MACHINE` shows their last words.",
}}

// waits is in the order of a boot.
var waits = []wait{
	{point{Power, Offered}, Power, 2 * time.Minute, explanation{"the machine has not asked to netboot", []string{
		"It is off, or still in its power-on self-test, which can take a server five minutes.",
		"It did not try the network. Restart it, open its boot menu (often F12) and choose PXE or network boot over IPv4. That may first need enabling in the firmware's setup.",
		"The port with the MAC HWADDR is not cabled to the same switch and VLAN as this host.",
		"A firewall on this host drops UDP 67, or the switch blocks DHCP (DHCP snooping, or a port without portfast).",
	}}},
	{point{DHCP, Offered}, DHCP, time.Minute, explanation{"the machine was offered an address, but did not take it", []string{
		"The switch drops this host's answers. Mark this host's port as trusted for DHCP snooping.",
		"It took another DHCP server's offer. Run again with --dhcp-mode proxy.",
	}}},
	{point{DHCP, Reached}, DHCP, time.Minute, explanation{"the machine asked for an address, but not for a boot file", []string{
		"It started an OS from its disk. Restart it, open its boot menu (often F12) and choose PXE or network boot over IPv4.",
	}}},
	{point{Loader, Offered}, Loader, 30 * time.Second, explanation{"the loader was offered, but never fetched", []string{
		"A firewall on this host drops TFTP (UDP 69) or HTTP (TCP 7171). Allow both from the machine's network.",
		"The machine took another DHCP server's offer. Run again with --dhcp-mode proxy.",
		"In proxy mode: no DHCP server gave it an address. Run again with --dhcp-mode reservation.",
		"The switch drops this host's answers (DHCP snooping), or another host has this host's address.",
	}}},
	{point{Loader, Reached}, Loader, 45 * time.Second, explanation{"the loader was fetched, but never ran", []string{
		"Secure Boot refuses the loader, as it does without Microsoft's UEFI CA and for any iPXE. In the firmware's setup, allow that CA or turn Secure Boot off.",
		"The loader hangs on this NIC. Restart the machine: under UEFI it then gets iPXE in place of GRUB, or the reverse. Or try your own iPXE with --ipxe-dir.",
	}}},
	{loaderRan, Script, time.Minute, explanation{"the loader ran, but never fetched its script", []string{
		"A firewall on this host drops TCP 7171. Allow it from the machine's network.",
		"The machine's netmask or gateway in hardware.csv leaves it no route to this host.",
	}}},
	{point{Script, Reached}, Kernel, 2 * time.Minute, explanation{"the script was fetched, but not the kernel", []string{
		"With hookImagesURLPath: the machine cannot reach that URL, or it lacks the files of `ingot hookos build`. The console shows the loader's error.",
		"With vlan_id: the switch port does not carry that VLAN.",
		"The link is very slow, or loses packets.",
	}}},
	{point{Kernel, Reached}, Agent, 2 * time.Minute, explanation{"the kernel was fetched, but no agent called", []string{
		"HookOS has no driver for this NIC. The machine's console lists the NICs that it found, and the devices that no driver claimed.",
		"A firewall on this host drops TCP 42113. Allow it from the machine's network.",
		"The machine's address, netmask, gateway or vlan_id in hardware.csv is wrong for this network.",
		"The kernel did not start. Look at the console; HookOS needs 512 MB of memory.",
	}}},
	{point{Agent, Reached}, Action, 30 * time.Second, silentAgent},
	{point{Action, Reached}, Action, 30 * time.Second, silentAgent},
	{point{Reboot, Reached}, OS, 5 * time.Minute, explanation{"the machine was installed, but its OS has not called", []string{
		"The firmware does not try the disk after the network. Put the installed disk second in the boot order, or choose it in the boot menu.",
		"It is still in its power-on self-test.",
		"The OS started, but has no driver for this NIC or disk controller. Look at the console.",
	}}},
	{point{OS, Reached}, Kubeadm, 5 * time.Minute, explanation{"the OS is up, but kubeadm has not finished", []string{
		"kubeadm is waiting for a control plane that does not start. `ingot logs MACHINE` shows its output.",
		"The image lacks the control plane's container images, and cannot pull them. Check the gateway and nameservers in hardware.csv.",
		"The machine has too little memory or a very slow disk. kubeadm needs 2 CPUs and 2 GB.",
		"On a node that joins: the cluster's etcd or API server is slow. The node keeps trying by itself.",
	}}},
	{point{Kubeadm, Reached}, Ready, 3 * time.Minute, explanation{"kubeadm has finished, but the cluster is not Ready", []string{
		"This host cannot reach the endpoint on TCP 6443, or another machine has the endpoint's address.",
		"The image lacks the CNI plugins bridge, host-local and portmap.",
	}}},
}

// isoWait stands for all waits before the kernel's of a machine that starts from an ISO.
func isoWait(after point) *wait {
	return &wait{after, Kernel, 5 * time.Minute, explanation{"the machine has not started HookOS from its ISO", []string{
		"It is off, or still in its power-on self-test. A BMC may also take minutes to read the ISO.",
		"It did not try the stick or the virtual CD. Restart it, open its boot menu (often F12 or F11) and choose that.",
		"Its BMC cannot reach this host on TCP 7171. Allow that from the BMC's network.",
		"HookOS cannot reach this host, as its console says: the row's address or vlan_id is wrong, or the stick is for another address of this host.",
	}}}
}

var netbootLoop = explanation{"the machine keeps netbooting without being installed", []string{
	"HookOS crashes or restarts. Look at the console; it needs 512 MB of memory.",
	"A watchdog in the BMC or the firmware restarts it. Turn the OS boot watchdog off.",
}}

var diskLoop = explanation{"the machine keeps netbooting instead of starting from its disk", []string{
	"The installed disk is not in the boot order. Put it second, after the network.",
	"The firmware cannot start the image. One made for UEFI alone needs UEFI mode, and Secure Boot needs a signed kernel.",
}}
