package nodesettings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/ingot/ingot/internal/input/clusterfile"
)

// KubeVIPImage is the project's own build of the version that EKS Anywhere uses.
const KubeVIPImage = "ghcr.io/kube-vip/kube-vip:v1.2.0"

const (
	// maxImageName keeps the manifest small enough to need no Secret.
	maxImageName = 1000

	staticPodFolder = "/etc/kubernetes/manifests/"
	kubeVIPPath     = staticPodFolder + "kube-vip.yaml"
	adminConf       = "/etc/kubernetes/admin.conf"

	// useSuperAdmin acts on the node that starts the cluster. There admin.conf has no
	// rights until kubeadm has ended, and kubeadm needs the endpoint for that.
	useSuperAdmin = "if [ -f /run/kubeadm/kubeadm.yaml ]; then sed -i 's|path: " + adminConf + "|path: /etc/kubernetes/super-admin.conf|' " + kubeVIPPath + "; fi"
)

// KubeVIP adds to a control plane's configuration the static pod that holds the
// cluster's endpoint. An empty image stands for KubeVIPImage.
func KubeVIP(spec *bootstrapv1.KubeadmConfigSpec, cluster *clusterfile.Cluster, image string) error {
	image = cmp.Or(image, KubeVIPImage)
	if _, err := name.ParseReference(image); err != nil || len(image) > maxImageName {
		return fmt.Errorf("%q is not the name of kube-vip's image: give one such as %s", image, KubeVIPImage)
	}
	manifest, err := yaml.Marshal(kubeVIPPod(cluster, image))
	if err != nil {
		return err
	}
	*spec = *spec.DeepCopy()
	n := node{spec, map[string]storedFile{}}
	// An extra file may have taken its place.
	if !hasFile(*spec, kubeVIPPath) {
		n.write(kubeVIPPath, "0600", manifest)
	}
	n.before(useSuperAdmin)
	n.allowStaticPods()
	return nil
}

// allowStaticPods lets a node join although it has a manifest already.
func (n *node) allowStaticPods() {
	const folderNotEmpty = "DirAvailable--etc-kubernetes-manifests"
	if ignored := &n.spec.JoinConfiguration.NodeRegistration.IgnorePreflightErrors; !slices.Contains(*ignored, folderNotEmpty) {
		*ignored = append(*ignored, folderNotEmpty)
	}
}

func kubeVIPPod(cluster *clusterfile.Cluster, image string) corev1.Pod {
	settings := []corev1.EnvVar{
		{Name: "address", Value: cluster.ControlPlane.Endpoint.String()},
		{Name: "port", Value: "6443"},
		{Name: "vip_arp", Value: "true"},
		// Older versions read the first, and newer ones the second.
		{Name: "vip_cidr", Value: "32"},
		{Name: "vip_subnet", Value: "32"},
		{Name: "cp_enable", Value: "true"},
		{Name: "cp_namespace", Value: metav1.NamespaceSystem},
		{Name: "vip_ddns", Value: "false"},
		{Name: "vip_leaderelection", Value: "true"},
		{Name: "vip_leaseduration", Value: "15"},
		{Name: "vip_renewdeadline", Value: "10"},
		{Name: "vip_retryperiod", Value: "2"},
	}
	if len(cluster.Workers) == 0 && !cluster.SkipServiceLoadBalancer {
		settings = append(settings, corev1.EnvVar{Name: "svc_enable", Value: "true"}, corev1.EnvVar{Name: "svc_election", Value: "true"})
	}
	return corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: "kube-vip", Namespace: metav1.NamespaceSystem},
		Spec: corev1.PodSpec{
			HostNetwork: true,
			// kube-vip reaches its own node's API server by this name.
			HostAliases: []corev1.HostAlias{{IP: "127.0.0.1", Hostnames: []string{"kubernetes"}}},
			Containers: []corev1.Container{{
				Name: "kube-vip", Image: image, ImagePullPolicy: corev1.PullIfNotPresent,
				Args: []string{"manager"}, Env: settings,
				SecurityContext: &corev1.SecurityContext{Capabilities: &corev1.Capabilities{Add: []corev1.Capability{"NET_ADMIN", "NET_RAW"}}},
				VolumeMounts:    []corev1.VolumeMount{{Name: "kubeconfig", MountPath: adminConf, ReadOnly: true}},
			}},
			Volumes: []corev1.Volume{{
				Name:         "kubeconfig",
				VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: adminConf, Type: new(corev1.HostPathFile)}},
			}},
		},
	}
}
