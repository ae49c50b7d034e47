package node

import (
	"context"
	"encoding/json"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/ingot/ingot/internal/node/systemdisk"
)

// WatchMirror keeps the Node's condition as the mirror of its system disk is. It is a process of its
// own, since a mirror belongs to one machine, whose cluster may have no use for the service.
func WatchMirror(ctx context.Context, config Config) error {
	return duty{name: "reporting the mirror", pass: func(ctx context.Context) error {
		// The credential appears only once the node has joined, and kubeadm then replaces it.
		cluster, err := config.connect("kubelet.conf")
		if err != nil {
			return err
		}
		if config.Name == "" {
			self, err := cluster.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
			if err != nil {
				return err
			}
			config.Name = strings.TrimPrefix(self.Status.UserInfo.Username, "system:node:")
		}
		return setCondition(ctx, cluster, config.Name, systemdisk.Condition(config.Root))
	}}.keep(ctx)
}

func setCondition(ctx context.Context, cluster kubernetes.Interface, name string, condition corev1.NodeCondition) error {
	node, err := cluster.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{ResourceVersion: "0"})
	if err != nil {
		return err
	}
	for _, old := range node.Status.Conditions {
		if old.Type == condition.Type && old.Message == condition.Message {
			return nil
		}
	}
	now := metav1.Now()
	condition.LastHeartbeatTime, condition.LastTransitionTime = now, now
	patch, err := json.Marshal(map[string]any{"status": map[string]any{"conditions": []corev1.NodeCondition{condition}}})
	if err == nil {
		_, err = cluster.CoreV1().Nodes().PatchStatus(ctx, name, patch)
	}
	return err
}
