# Stands in for `kubeadm join`, which gives up for good when etcd takes two seconds to answer, or the API server ten.
set -eu
config=/run/kubeadm/kubeadm-join-config.yaml
manifests=/etc/kubernetes/manifests
held=/etc/kubernetes/held-manifests
deadline=$(($(date +%s) + 900))
prepared=
started=preflight,check-etcd,kubelet-start,control-plane-prepare

if grep -q '^controlPlane:' $config; then
	kubeadm join phase preflight --config $config
	kubeadm join phase control-plane-prepare all --config $config
	prepared=preflight,control-plane-prepare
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
fi

until kubeadm "$@" ${prepared:+--skip-phases=$prepared}; do
	if [ -e /var/lib/kubelet/config.yaml ]; then prepared=$started; fi
	# What a worker's checks have refused will not pass later.
	if [ -z "$prepared" ] || [ "$(date +%s)" -gt $deadline ]; then
		if [ -d $held ]; then kill $!; fi
		exit 1
	fi
	sleep 10
	echo "Trying to join again, from where that stopped"
done
