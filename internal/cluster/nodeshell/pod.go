package nodeshell

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// asHost returns the command that runs a script in the host's own filesystem.
func asHost(script string, args ...string) []string {
	return append([]string{"/usr/bin/nsenter", "--target=1", "--mount", "/bin/sh", "-c", script, "sh"}, args...)
}

// Pod returns a pod of kube-system that runs a script as the node's root. It runs none of its image's programs,
// since that may have no shell. The host's folders cover the image's, and the host's nsenter leads to the host's shell.
func Pod(ctx context.Context, cluster kubernetes.Interface, node *corev1.Node, name, script string, args ...string) (*corev1.Pod, error) {
	image, err := trustedImage(ctx, cluster, node.Name)
	if err != nil {
		return nil, err
	}
	container := corev1.Container{
		Name:            "shell",
		Image:           image,
		ImagePullPolicy: corev1.PullNever,
		Command:         asHost(script, args...),
		SecurityContext: &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0))},
	}
	folders := []string{"usr", "lib"}
	if node.Status.NodeInfo.Architecture == "amd64" {
		folders = append(folders, "lib64")
	}
	var volumes []corev1.Volume
	for _, folder := range folders {
		source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/" + folder}}
		volumes = append(volumes, corev1.Volume{Name: folder, VolumeSource: source})
		mount := corev1.VolumeMount{Name: folder, MountPath: "/" + folder, ReadOnly: true}
		container.VolumeMounts = append(container.VolumeMounts, mount)
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PodSpec{
			NodeName:                     node.Name,
			Containers:                   []corev1.Container{container},
			Volumes:                      volumes,
			HostPID:                      true,
			HostNetwork:                  true,
			RestartPolicy:                corev1.RestartPolicyNever,
			PriorityClassName:            "system-node-critical",
			Tolerations:                  []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			AutomountServiceAccountToken: new(false),
		},
	}, nil
}

// trustedImage returns an image that the node has, and that the cluster's administrator has let
// into its network. A drain leaves such pods there: kube-proxy's, or the pod network's.
func trustedImage(ctx context.Context, cluster kubernetes.Interface, node string) (string, error) {
	running := metav1.ListOptions{FieldSelector: "status.phase=Running,spec.nodeName=" + node}
	pods, err := cluster.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, running)
	if err != nil {
		return "", err
	}
	for _, pod := range pods.Items {
		if pod.Spec.HostNetwork {
			return pod.Spec.Containers[0].Image, nil
		}
	}
	return "", errors.New("it runs no pod of kube-system whose image could be used")
}
