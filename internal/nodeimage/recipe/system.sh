overlay common
for program in kubeadm kubelet kubectl; do
	install $build/layer/bin/$program /usr/bin/
done
echo "$KUBERNETES_VERSION" >/etc/kubernetes-version
mkdir -p /etc/kubernetes/manifests /opt/cni/bin
# Network add-ons install their own plugins into this folder, not into Debian's.
cp -l /usr/lib/cni/* /opt/cni/bin/
sed -i "s|@PAUSE_IMAGE@|$PAUSE_IMAGE|" /etc/containerd/config.toml
echo "UUID=$ROOT_UUID / ext4 errors=remount-ro,x-systemd.growfs 0 1" >/etc/fstab
systemctl enable kubelet.service systemd-networkd.service systemd-networkd-wait-online.service
# A node changes only when its owner says so.
systemctl mask apt-daily.timer apt-daily-upgrade.timer
# It serves a boot menu, and there is none.
systemctl mask grub-common.service

if [ "$FOR_EMULATION" = true ]; then
	overlay emulation
	# An emulated CPU writes a disk slowly, and these are for devices that it lacks.
	(cd /usr/lib/modules/*/kernel && rm -rf sound drivers/gpu drivers/iio drivers/infiniband drivers/media drivers/net/wireless drivers/staging)
	depmod "$(ls /usr/lib/modules)"
	sed -i 's/errors=/noatime,noinit_itable,&/' /etc/fstab
	for unit in containerd kubelet cloud-init-main; do
		install -D -m 644 $recipe/files/emulation.conf /etc/systemd/system/$unit.service.d/emulation.conf
	done
	systemctl mask dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap.service fstrim.timer \
		getty@tty1.service getty-static.service ldconfig.service systemd-binfmt.service \
		systemd-journal-catalog-update.service systemd-hwdb-update.service systemd-pstore.service \
		systemd-sysusers.service dev-hugepages.mount sys-kernel-debug.mount sys-kernel-tracing.mount \
		sys-kernel-config.mount sys-fs-fuse-connections.mount modprobe@configfs.service \
		modprobe@drm.service modprobe@efi_pstore.service modprobe@fuse.service
	# Generators run again at every daemon-reload, and a first boot has several.
	mkdir -p /etc/systemd/system-generators
	for generator in /usr/lib/systemd/system-generators/*; do
		case ${generator##*/} in
		netplan | systemd-fstab-generator | systemd-getty-generator) ;;
		*) ln -s /dev/null "/etc/systemd/system-generators/${generator##*/}" ;;
		esac
	done
	systemctl add-wants multi-user.target cloud-init.target
fi
