overlay disk/system
# An extra package may have brought a second one.
kernel=$(ls -v /usr/lib/modules | tail -n 1)
echo "UUID=$ROOT_UUID / ext4 errors=remount-ro,x-systemd.growfs 0 1" >/etc/fstab
systemctl enable systemd-networkd.service systemd-networkd-wait-online.service second-console.service
# A node changes only when its owner says so.
systemctl mask apt-daily.timer apt-daily-upgrade.timer
# Only a node that shares the cluster's endpoint starts it.
systemctl disable keepalived.service
# It serves a boot menu, and there is none.
systemctl mask grub-common.service

if [ "$FOR_EMULATION" = true ]; then
	overlay disk/emulation
	# An emulated CPU writes a disk slowly, and these are for devices that it lacks.
	(cd "/usr/lib/modules/$kernel/kernel" && rm -rf sound drivers/gpu drivers/iio drivers/infiniband drivers/media drivers/net/wireless drivers/staging)
	depmod "$kernel"
	sed -i 's/errors=/noatime,noinit_itable,&/' /etc/fstab
	tune cloud-init-main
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
