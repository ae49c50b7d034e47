# Debian's programs get their own loader and libraries, so they run on a system
# with an older glibc, and replace nothing of it.
private=/opt/ingot
overlay layer/layer
chmod +x $top$private/bin/iptables
mkdir -p $top$private/lib $top$private/libexec

carry_libraries() {
	for library in $(ldd "$1" | grep -o '/[^ ]*'); do
		[ -e "$top$private/lib/${library##*/}" ] || cp "$library" $top$private/lib/
	done
}

# carry PROGRAM FOLDER puts a program into the layer, bound to those libraries.
carry() {
	copy=$2/${1##*/}
	install "$1" "$top$copy"
	carry_libraries "$1"
	# Unlike a RUNPATH, an RPATH also holds for what the libraries load.
	patchelf --force-rpath --set-rpath $private/lib "$top$copy"
	# Making both changes in one call breaks programs that are written in Go.
	patchelf --set-interpreter "$private/lib/${loader##*/}" "$top$copy"
	# In the layer alone, there is no other library to fall back on.
	chroot $top "$copy" --help >/dev/null 2>&1 || case $? in
	126 | 127 | 13?)
		echo "$1 does not start with the layer's libraries" >&2
		exit 1
		;;
	esac
}

carry "$(command -v runc)" /usr/local/bin
for plugin in /usr/lib/cni/*; do
	carry "$plugin" /opt/cni/bin
done

for program in ip nft conntrack ethtool; do
	carry "$(command -v $program)" $private/bin
done
carry /usr/sbin/xtables-nft-multi $private/libexec
cp -a $libraries/xtables $top$private/lib/
for extension in "$libraries"/xtables/*; do
	carry_libraries "$extension"
done
for name in iptables-save iptables-restore ip6tables ip6tables-save ip6tables-restore; do
	ln -s iptables $top$private/bin/$name
done
{
	echo "# Each link is made only if the system has no such program of its own."
	for program in "$top$private"/bin/*; do
		echo "L /usr/sbin/${program##*/} - - - - ${program#"$top"}"
	done
} >$top/etc/tmpfiles.d/ingot-layer.conf
