# Nothing of the build, of its host, or that would make two nodes the same.
rm -rf /tmp/* /var/lib/apt/lists/* /var/cache/apt/*.bin /var/cache/apt/archives/*.deb \
	/etc/apt/apt.conf.d/*mmdebstrap /etc/dpkg/dpkg.cfg.d/*mmdebstrap /usr/sbin/policy-rc.d \
	/etc/ssh/ssh_host_* /var/lib/dbus/machine-id /var/lib/systemd/random-seed
find /run -mindepth 1 -delete
: >/etc/machine-id
echo localhost >/etc/hostname
# This one lists the real name servers. A pod could not reach resolved's stub.
ln -sf ../run/systemd/resolve/resolv.conf /etc/resolv.conf

# A plain bind mount shows the root without /dev, /proc and /sys.
mount --bind / /mnt
used=$(du -sm /mnt | cut -f1)
size=$((used + used / 8 + 384))
truncate --size $((ROOT_OFFSET + size * 1024 * 1024)) $output
# The two features left out are newer than many programs that read ext4.
mke2fs -q -F -t ext4 -L root -U "$ROOT_UUID" -m 1 -J size=64 -O ^orphan_file,^metadata_csum_seed \
	-E offset="$ROOT_OFFSET",nodiscard,assume_storage_prezeroed=1 -d /mnt $output ${size}M
umount /mnt
