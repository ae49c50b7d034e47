# Turns a fresh Debian root into a node's disk. It runs inside that root, so every
# tool is Debian's own, whatever the host has. bootstrap.go sets the variables.
set -eu
umask 022

# Standard input is the disk.
exec 3<&0 </dev/null
disk=/proc/self/fd/3
build=/tmp/build
recipe=$build/recipe

# overlay NAME lays one folder of files over the root.
overlay() {
	cp -r --no-preserve=mode "$recipe/files/$1/." /
}

echo "step: Configuring the system"
. $recipe/system.sh
echo "step: Preloading container images"
. $recipe/images.sh
echo "step: Installing the boot loader"
. $recipe/boot.sh
echo "step: Making the root filesystem"
. $recipe/root.sh
printf %s "${etcd_tag-}" >/tmp/etcd-tag
