#!/bin/sh
# Writes to $1 a qcow2 image that is laid out like Ubuntu 24.04's cloud image, and
# has cloud-init, AppArmor and resolved's stub but no Kubernetes, container runtime
# or iptables. Inside is Debian 12, whose glibc is older than the layer's programs
# need. It boots under UEFI, is tuned for an emulated CPU, and needs root to build.
set -eu
PATH=$PATH:/usr/sbin:/sbin
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root

INITRD=No unshare --mount mmdebstrap --quiet --variant=apt --dpkgopt=force-unsafe-io \
	--include=linux-image-cloud-amd64,grub-efi-amd64-bin,busybox-static,systemd-sysv,systemd-resolved,udev,dbus \
	--include=cloud-init,cloud-guest-utils,netplan.io,openssh-server,sudo,apparmor,e2fsprogs \
	bookworm "$root"
kernel=$(ls "$root/usr/lib/modules")

cat >"$root/etc/fstab" <<END
LABEL=cloudimg-rootfs / ext4 noatime,noinit_itable 0 0
LABEL=BOOT /boot ext4 defaults 0 0
END
ln -sf ../run/systemd/resolve/stub-resolv.conf "$root/etc/resolv.conf"
echo 'system_info: {network: {renderers: [netplan]}}' >"$root/etc/cloud/cloud.cfg.d/50-netplan.cfg"
rm "$root"/etc/ssh/ssh_host_*
: >"$root/etc/machine-id"
chroot "$root" systemctl --quiet enable systemd-networkd.service
# RSA keys, locales and these units take long on an emulated CPU.
echo '{ssh_genkeytypes: [ed25519], locale: false}' >"$root/etc/cloud/cloud.cfg.d/50-quick.cfg"
chroot "$root" systemctl --quiet mask apt-daily.timer apt-daily-upgrade.timer e2scrub_reap.service ldconfig.service getty-static.service

initramfs=$work/initramfs
mkdir -p "$initramfs/dev" "$initramfs/modules" "$initramfs/proc" "$initramfs/root"
install -D "$root/bin/busybox" "$initramfs/bin/busybox"
order=10
for module in $(chroot "$root" modprobe --set-version "$kernel" --show-depends --all virtio_pci virtio_blk | awk '$1 == "insmod" && !seen[$2]++ { print $2 }'); do
	cp "$root$module" "$initramfs/modules/$((order += 1)).ko"
done
cat >"$initramfs/init" <<'END'
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
for module in /modules/*; do insmod "$module"; done
until mount -t ext4 /dev/vda1 /root; do sleep 0.1; done
exec switch_root /root /sbin/init
END
chmod +x "$initramfs/init"
(cd "$initramfs" && find . | bin/busybox cpio -o -H newc) >"$root/boot/initrd.img-$kernel"

# Without tsc=reliable, every look at the clock is a call to an emulated timer.
cat >"$root/boot/early.cfg" <<END
search --label --set=root BOOT
linux /vmlinuz-$kernel root=LABEL=cloudimg-rootfs rw console=ttyS0 quiet lsm=apparmor mitigations=off highres=off norandmaps init_on_alloc=0 audit=0 nowatchdog cryptomgr.notests preempt=none no_timer_check tsc=reliable
initrd /initrd.img-$kernel
boot
END
chroot "$root" grub-mkimage --format x86_64-efi --config /boot/early.cfg --prefix / --output /boot/BOOTX64.EFI part_gpt ext2 search linux boot efi_gop
mv "$root/boot" "$work/boot"
mkdir "$root/boot"

# The root is too small for Kubernetes until it has grown.
disk=$work/disk
truncate --size 2049M "$disk"
sgdisk -n 14:1M:+4M -t 14:ef02 -n 15:5M:+106M -t 15:ef00 -n 16:111M:+913M -t 16:ea00 -n 1:1024M:+1024M "$disk" >/dev/null
mformat -i "$disk@@5M" -T $((106 * 2048)) -F -v UEFI ::
mmd -i "$disk@@5M" ::/EFI ::/EFI/BOOT
mcopy -i "$disk@@5M" "$work/boot/BOOTX64.EFI" ::/EFI/BOOT/
mke2fs -qF -t ext4 -L BOOT -E offset=$((111 << 20)),nodiscard -d "$work/boot" "$disk" 913M
mke2fs -qF -t ext4 -L cloudimg-rootfs -E offset=$((1024 << 20)),nodiscard -d "$root" "$disk" 1024M
qemu-img convert -f raw -O qcow2 "$disk" "$1.partial"
mv "$1.partial" "$1"
