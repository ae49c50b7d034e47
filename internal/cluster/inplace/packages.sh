# The distribution's updates. Kubernetes' own packages are left to its upgrade.

boot_id=$root/proc/sys/kernel/random/boot_id
# With this status the job goes on after a reboot.
reboots=75

update_packages() {
	[ "$updates_os" = true ] || return 0
	if [ ! -e "$job/updated" ]; then
		step "updating the OS's packages"
		(fetch_updates)
		if needs_reboot; then cat "$boot_id"; fi | put /dev/stdin 0600 "$job/updated"
		sync
	fi
	if [ "$(cat "$job/updated")" = "$(cat "$boot_id")" ]; then
		step "restarting the machine, for its updates"
		exit $reboots
	fi
}

fetch_updates() {
	if [ -e "$root/etc/ingot/proxy.env" ]; then
		set -a
		# shellcheck source=/dev/null
		. "$root/etc/ingot/proxy.env"
	fi
	if ! command -v apt-get >/dev/null; then
		dnf -y -q upgrade --exclude='kube*'
		return
	fi
	# Ubuntu would otherwise restart the services that use a new library, and this one too.
	export DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=l
	local apt=(apt-get -q -y -o DPkg::Lock::Timeout=600 -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold)
	# A power cut may have come in the middle of a package.
	dpkg --configure -a --force-confdef --force-confold
	"${apt[@]}" --error-on=any update
	dpkg-query -W -f '${Package} hold\n' kubeadm kubelet kubectl 2>/dev/null | dpkg --set-selections || true
	"${apt[@]}" --fix-broken install
	"${apt[@]}" --with-new-pkgs upgrade
	"${apt[@]}" clean
}

# Only Ubuntu says so itself. Elsewhere it takes a newer kernel, or a new library of systemd's, such as libc or OpenSSL.
needs_reboot() {
	local newest
	newest=$(printf '%s\n' "$root"/boot/vmlinuz-[1-9]* | sort -V | tail -n 1)
	[ -e "$root/run/reboot-required" ] || [[ -n $newest && $newest != */vmlinuz-$(uname -r) ]] || grep -qs '/usr/.* (deleted)$' "$root/proc/1/maps"
}
