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
grub_image() {
	grub-mkimage --config $build/early.cfg --prefix /boot/grub "$@" part_gpt ext2 search normal linux boot ls
}

# put OFFSET copies its input to the disk.
put() {
	dd of=$output bs=1M seek="$1" oflag=seek_bytes conv=notrunc status=none
}

if [ "$NODE_ARCH" = amd64 ]; then
	put 0 </usr/lib/grub/i386-pc/boot.img
	grub_image --format i386-pc --output $build/core.img biosdisk
	put "$BIOS_OFFSET" <$build/core.img
	efi=$build/BOOTX64.EFI
	grub_image --format x86_64-efi --output $efi efi_gop
else
	efi=$build/BOOTAA64.EFI
	# An arm64 kernel may be a gzip file, which does not unpack itself.
	grub_image --format arm64-efi --output $efi efi_gop gzio
fi
truncate --size $((ROOT_OFFSET - ESP_OFFSET)) $build/esp.img
mformat -i $build/esp.img -F -v ESP ::
mmd -i $build/esp.img ::/EFI ::/EFI/BOOT
mcopy -i $build/esp.img $efi ::/EFI/BOOT/
put "$ESP_OFFSET" <$build/esp.img
