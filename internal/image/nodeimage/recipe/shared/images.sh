archives=$build/layer/images
stage=$build/stage
mkdir -p $archives

# add PROGRAM PATH puts a program into the next image, with the libraries it needs.
add() {
	install -D "$1" "$stage$2"
	# ldd calls a program static that needs no library but does need the loader.
	for library in $loader $(ldd "$1" 2>/dev/null | grep -o '/[^ ]*'); do
		install -D "$library" "$stage$library"
	done
	chroot $stage "$2" --help >/dev/null 2>&1 || [ $? -lt 126 ] || {
		echo "$1 does not start in its container image" >&2
		exit 1
	}
}

# assemble NAME [CONFIG] makes an image of what was added, in the format of
# `docker save`. CONFIG is more members for its config object.
assemble() (
	cd "$(mktemp -d -p $build)"
	install -d -m 1777 $stage/tmp
	tar -C $stage -cf layer.tar .
	printf '{"architecture":"%s","os":"linux","config":{"Env":["PATH=%s"]%s},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
		"$NODE_ARCH" /usr/local/bin:/usr/sbin:/usr/bin:/bin "${2:+,$2}" "$(sha256sum layer.tar | cut -d' ' -f1)" >config.json
	printf '[{"Config":"config.json","RepoTags":["%s"],"Layers":["layer.tar"]}]' "$1" >manifest.json
	tar -cf "$(mktemp -p $archives)" manifest.json config.json layer.tar
	rm -r $stage layer.tar
)

add /usr/bin/busybox /bin/busybox
for applet in $(busybox --list | grep -vx busybox); do
	ln -s busybox "$stage/bin/$applet"
done
assemble "$TOOLBOX_IMAGE" '"Cmd":["sh"]'

if [ "$ASSEMBLE_IMAGES" = true ]; then
	for program in kube-apiserver kube-controller-manager kube-scheduler kube-proxy; do
		add $build/layer/bin/$program /usr/local/bin/$program
		if [ $program = kube-proxy ]; then
			add /usr/sbin/nft /usr/sbin/nft
			add /usr/sbin/conntrack /usr/sbin/conntrack
			install -D -m 644 /etc/protocols $stage/etc/protocols
		fi
		assemble "$IMAGE_REPOSITORY/$program:$KUBERNETES_VERSION"
	done
	add $build/layer/bin/coredns /coredns
	assemble "$IMAGE_REPOSITORY/coredns/coredns:$COREDNS_TAG" '"Entrypoint":["/coredns"]'
	if [ -e $build/layer/bin/metrics-server ]; then
		add $build/layer/bin/metrics-server /metrics-server
		assemble "$METRICS_SERVER_IMAGE" '"Entrypoint":["/metrics-server"],"User":"65534"'
	fi
	add /usr/bin/catatonit /pause
	assemble "$PAUSE_IMAGE" '"Entrypoint":["/pause","-P"],"User":"65535:65535"'
	add /usr/bin/etcd /usr/local/bin/etcd
	etcd_tag=$(etcd --version | sed -n 's/^etcd Version: //p')-0
	assemble "$IMAGE_REPOSITORY/etcd:$etcd_tag"
	dpkg --purge etcd-server catatonit
	rm -rf /var/lib/etcd
fi

# containerd unpacks the images now, so that no node has to.
cat >$build/containerd.toml <<TOML
version = 3
root = "$top/var/lib/containerd"
state = "$build/containerd"
disabled_plugins = [
  "io.containerd.cri.v1.images", "io.containerd.cri.v1.runtime", "io.containerd.grpc.v1.cri",
  "io.containerd.internal.v1.opt", "io.containerd.nri.v1.nri",
]
grpc.address = "$build/containerd.sock"
TOML
PATH=$top/usr/local/bin:$PATH
export CONTAINERD_ADDRESS=$build/containerd.sock CONTAINERD_NAMESPACE=k8s.io
containerd --config $build/containerd.toml --log-level error &
containerd=$!
until [ -S $CONTAINERD_ADDRESS ]; do
	kill -0 $containerd
	sleep 0.1
done
for archive in "$archives"/*; do
	ctr images import --local --discard-unpacked-layers --platform "linux/$NODE_ARCH" "$archive"
done
# The kubelet must not collect what the node may be unable to pull again.
for image in $(ctr images list --quiet); do
	ctr images label "$image" io.cri-containerd.pinned=pinned >/dev/null
done
# Deleting a lease in this way waits until the discarded layers are gone.
ctr leases create --id collect >/dev/null
ctr leases delete --sync collect >/dev/null
kill $containerd
wait $containerd
# It holds an id, which no two nodes may share.
rm -rf $top/var/lib/containerd/io.containerd.grpc.v1.introspection
