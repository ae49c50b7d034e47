overlay shared/kubernetes
wants=$top/etc/systemd/system/multi-user.target.wants
mkdir -p $wants $top/usr/bin $top/usr/local/bin $top/etc/kubernetes/manifests $top/etc/containerd/certs.d $top/opt/cni/bin
for program in kubeadm kubelet kubectl; do
	install $build/layer/bin/$program $top/usr/bin/
done
# These are static, so they run on any system as they are.
for program in containerd containerd-shim-runc-v2 ctr crictl; do
	install $build/layer/bin/$program $top/usr/local/bin/
done
echo "$KUBERNETES_VERSION" >$top/etc/kubernetes-version
# Network add-ons install their own plugins into this folder, not into the package's.
cp -l /usr/lib/cni/* $top/opt/cni/bin/
sed -i "s|@PAUSE_IMAGE@|$PAUSE_IMAGE|" $top/etc/containerd/config.toml
ln -s /etc/systemd/system/containerd.service /etc/systemd/system/kubelet.service $wants/

if [ "$ASSEMBLE_IMAGES" = true ]; then
	overlay shared/assembled
	chmod +x $top/usr/local/sbin/ingot-*
fi

# tune UNIT makes a service cheaper for an emulated CPU.
tune() {
	install -D -m 644 $recipe/shared/files/emulation.conf "$top/etc/systemd/system/$1.service.d/emulation.conf"
}
if [ "$FOR_EMULATION" = true ]; then
	tune containerd
	tune kubelet
	# containerd asks every pod's shim for its figures once a second, which takes a third of an emulated node.
	printf '\n[plugins."io.containerd.cri.v1.runtime"]\nstats_collect_period = "1m"\n' >>$top/etc/containerd/config.toml
fi
