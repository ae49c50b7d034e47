// Package nodeshell runs scripts as a node's root through the cluster's API. That takes
// nobody's SSH key, no route to the node, and no image that the node lacks.
package nodeshell

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	podPrefix = "ingot-shell-"
	// callPatience bounds one call to the API server, and startPatience the start of the pod.
	callPatience  = 30 * time.Second
	startPatience = 3 * time.Minute
	// podSeconds ends a pod that a killed Ingot has left behind.
	podSeconds = 24 * 60 * 60
	preamble   = "set -eu\nPATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin\n"
)

// Cluster is the way to a cluster's nodes.
type Cluster struct {
	kubernetes.Interface
	// Config has no time-out, since it is for streams.
	Config *rest.Config
}

// Connect calls nothing.
func Connect(kubeconfig []byte) (*Cluster, error) {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	limited := rest.CopyConfig(config)
	limited.Timeout = callPatience
	clients, err := kubernetes.NewForConfig(limited)
	return &Cluster{clients, config}, err
}

// ScriptError is a script's own failure. Any other error is about the way to the node, and may pass.
type ScriptError struct{ Node, Output string }

func (e *ScriptError) Error() string { return "on " + e.Node + ": " + e.Output }

// Script is one for sh, which stops at its first failure.
type Script struct {
	Text string
	Args []string
	// Input and Output may be nil. A connection that breaks looks like their end, so they must carry a check of their own.
	Input  io.Reader
	Output io.Writer
}

// Run leaves a pod on the node for the next script, until Leave.
func (c *Cluster) Run(ctx context.Context, node string, script Script) error {
	if err := c.ensurePod(ctx, node); err != nil {
		return fmt.Errorf("starting a pod on %s: %w", node, err)
	}
	options := &corev1.PodExecOptions{
		Command: asHost(preamble+script.Text, script.Args...),
		Stdin:   script.Input != nil, Stdout: script.Output != nil, Stderr: true,
	}
	request := c.CoreV1().RESTClient().Post().Namespace(metav1.NamespaceSystem).Resource("pods").Name(podPrefix+node).
		SubResource("exec").Timeout(0).VersionedParams(options, scheme.ParameterCodec)
	executor, err := remotecommand.NewSPDYExecutor(c.Config, "POST", request.URL())
	if err != nil {
		return err
	}
	var complaints bytes.Buffer
	err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: script.Input, Stdout: script.Output, Stderr: &complaints})
	// A status above 128 is that of a signal, as when the node shuts down.
	if exit, ok := errors.AsType[exec.CodeExitError](err); ok && exit.Code < 128 {
		return &ScriptError{node, strings.TrimSpace(complaints.String())}
	}
	return err
}

// Ask returns what a quick script prints.
func (c *Cluster) Ask(ctx context.Context, node, script string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, startPatience+callPatience)
	defer cancel()
	var output strings.Builder
	err := c.Run(ctx, node, Script{Text: script, Args: args, Output: &output})
	if err != nil {
		return "", err
	}
	return output.String(), nil
}

func (c *Cluster) ensurePod(ctx context.Context, name string) error {
	pods := c.CoreV1().Pods(metav1.NamespaceSystem)
	return wait.PollUntilContextTimeout(ctx, time.Second, startPatience, true, func(ctx context.Context) (bool, error) {
		pod, err := pods.Get(ctx, podPrefix+name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return false, c.createPod(ctx, name)
		case os.IsTimeout(err):
			// A small node is at its busiest while it starts a pod.
			return false, nil
		case err != nil:
			return false, err
		case pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded:
			return false, c.Leave(ctx, name)
		}
		return pod.Status.Phase == corev1.PodRunning, nil
	})
}

func (c *Cluster) createPod(ctx context.Context, name string) error {
	node, err := c.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	pod, err := Pod(ctx, c, node, podPrefix+name, `exec sleep "$1"`, fmt.Sprint(podSeconds))
	if err != nil {
		return err
	}
	_, err = c.CoreV1().Pods(metav1.NamespaceSystem).Create(ctx, pod, metav1.CreateOptions{})
	return client.IgnoreAlreadyExists(err)
}

// Leave deletes the node's pod. It works after Ctrl-C too.
func (c *Cluster) Leave(ctx context.Context, node string) error {
	pods := c.CoreV1().Pods(metav1.NamespaceSystem)
	return client.IgnoreNotFound(pods.Delete(context.WithoutCancel(ctx), podPrefix+node, *metav1.NewDeleteOptions(0)))
}

// IsOwn tells whether Run has made the pod.
func IsOwn(pod corev1.Pod) bool {
	return pod.Namespace == metav1.NamespaceSystem && pod.Name == podPrefix+pod.Spec.NodeName
}
