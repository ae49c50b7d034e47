# Stands in for `kubeadm join` on a control plane node. kubeadm gives etcd two seconds to answer, once, and a busy machine needs more.
set -eu
config=/run/kubeadm/kubeadm-join-config.yaml
manifests=/etc/kubernetes/manifests
held=/etc/kubernetes/held-manifests
kubeadm join phase preflight --config $config
kubeadm join phase control-plane-prepare all --config $config

# Until etcd has joined, these would only take its CPU, fail, and then wait out their back-off.
mkdir -p $held
mv $manifests/kube-apiserver.yaml $manifests/kube-controller-manager.yaml $manifests/kube-scheduler.yaml $held
(
	until pidof etcd; do sleep 2; done
	if command -v curl; then
		until curl -fs --noproxy '*' -m 10 http://127.0.0.1:2381/health; do sleep 2; done
	fi
	mv $held/* $manifests
	rmdir $held
) >/dev/null 2>&1 &

for try in 1 2 3 4 5 6 7 8; do
	skipped=preflight,control-plane-prepare
	if [ -e /var/lib/kubelet/config.yaml ]; then skipped=$skipped,check-etcd,kubelet-start; fi
	if kubeadm "$@" --skip-phases=$skipped; then exit; fi
	echo "kubeadm has not joined at try $try"
	sleep 10
done
kill $! 2>/dev/null || true
exit 1
