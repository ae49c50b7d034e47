# Turns a fresh root into a node's disk or into the Kubernetes layer alone. It runs
# inside that root, so no tool is the host's. bootstrap.go sets the variables.
set -eu
umask 022

# Standard input is the file to write.
exec 3<&0 </dev/null
output=/proc/self/fd/3
build=/tmp/build
recipe=$build/recipe
# top is the folder that becomes the node's root.
top=

case $NODE_ARCH in
amd64) loader=/lib64/ld-linux-x86-64.so.2 libraries=/usr/lib/x86_64-linux-gnu serial=ttyS0 efi=x64 ;;
arm64) loader=/lib/ld-linux-aarch64.so.1 libraries=/usr/lib/aarch64-linux-gnu serial=ttyAMA0 efi=aa64 ;;
esac

# overlay PART/NAME lays one folder of files over the node's root.
overlay() {
	cp -r --no-preserve=mode "$recipe/${1%/*}/files/${1#*/}/." "$top/"
}

. "$recipe/$PRODUCT/make.sh"
printf %s "${etcd_tag-}" >/tmp/etcd-tag
