# Nobody may be at the site to restart a node whose kernel has panicked. The kubelet asks for the same, once it runs.
arguments="root=UUID=$ROOT_UUID console=tty0 console=$serial,115200n8 panic=10"

if [ "$FOR_EMULATION" = true ]; then
	arguments="$arguments rw quiet mitigations=off highres=off norandmaps init_on_alloc=0 audit=0"
	arguments="$arguments lsm=capability nowatchdog cryptomgr.notests preempt=none no_timer_check"
	# Otherwise the kernel distrusts the TSC of two emulated CPUs, and every look at the clock goes through a device.
	arguments="$arguments tsc=reliable"
	# Debian's initramfs runs udev, which costs an emulated CPU many seconds.
	initramfs=$build/initramfs
	install -D /usr/bin/busybox $initramfs/bin/busybox
	install $recipe/disk/files/emulation-init $initramfs/init
	mkdir $initramfs/dev $initramfs/modules $initramfs/proc $initramfs/root
	modprobe --set-version "$kernel" --show-depends --all crc32c_generic ext4 virtio_pci virtio_blk virtio_scsi sd_mod ahci nvme |
		awk '$1 == "insmod" && !/intel/ && !seen[$2]++ { printf "%02d %s\n", n++, $2 }' |
		while read -r order module; do
			busybox xzcat "$module" >"$initramfs/modules/$order-$(basename "$module" .xz)"
		done
	mkdir $initramfs/mirror
	for module in md_mod raid1; do
		busybox xzcat "$(modinfo --set-version "$kernel" --filename $module)" >$initramfs/mirror/$module.ko
	done
	for file in /usr/sbin/mdadm $(ldd /usr/sbin/mdadm | grep -o '/[^ ]*'); do
		install -D "$file" "$initramfs$file"
	done
	(cd $initramfs && find . | busybox cpio -o -H newc) >"/boot/initrd.img-$kernel"
else
	arguments="$arguments ro"
	update-initramfs -c -k "$kernel"
fi

# Kernel packages keep these two links on the newest kernel, so an upgrade needs
# no change here. Ubuntu's would keep them in /boot.
echo 'link_in_boot = no' >/etc/kernel-img.conf
ln -sf "boot/vmlinuz-$kernel" /vmlinuz
ln -sf "boot/initrd.img-$kernel" /initrd.img
mkdir -p /boot/grub
cat >/boot/grub/grub.cfg <<GRUB
linux /vmlinuz $arguments
initrd /initrd.img
boot
GRUB
cat >$build/early.cfg <<GRUB
search --no-floppy --fs-uuid --set=root $ROOT_UUID
set prefix=(\$root)/boot/grub
GRUB

# put OFFSET copies its input to the disk.
put() {
	dd of=$output bs=1M seek="$1" oflag=seek_bytes conv=notrunc status=none
}

if [ "$NODE_ARCH" = amd64 ]; then
	put 0 </usr/lib/grub/i386-pc/boot.img
	grub-mkimage --config $build/early.cfg --prefix /boot/grub --format i386-pc --output $build/core.img \
		biosdisk part_gpt ext2 search normal linux boot ls
	put "$BIOS_OFFSET" <$build/core.img
fi

# The signed loaders are only unpacked. Once installed, their packages would replace grub.cfg at each new kernel.
for package in "$build"/*.deb; do
	dpkg --extract "$package" $build/signed
done
esp=$build/esp/EFI
vendor=$(. /etc/os-release && echo "$ID")
mkdir -p $esp/BOOT "$esp/$vendor"
# Ubuntu has several builds of shim, of which the latest sorts first.
set -- $build/signed/usr/lib/shim/shim$efi.efi.signed*
cp "$1" "$esp/BOOT/BOOT$(echo $efi | tr a-z A-Z).EFI"
cp $build/signed/usr/lib/grub/*-efi-signed/grub$efi.efi.signed $esp/BOOT/grub$efi.efi
{
	cat $build/early.cfg
	echo 'configfile $prefix/grub.cfg'
} >"$esp/$vendor/grub.cfg"
truncate --size $((ROOT_OFFSET - ESP_OFFSET)) $build/esp.img
mformat -i $build/esp.img -F -v ESP ::
mcopy -i $build/esp.img -s $esp ::/
put "$ESP_OFFSET" <$build/esp.img
