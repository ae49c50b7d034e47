package consenttest

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// shell plays the scripts that Ingot runs on a node. It knows each by a word in it. Package inplace tests the scripts themselves.
type shell struct {
	// jobs has the files of each that the node has been handed.
	jobs []map[string]string
	// refusal, if set, makes the jobs from now on fail.
	refusal string
	outcome string
	// received names the programs, images and backups that have been sent to it.
	received []string
}

// changes returns the node's jobs, and what else it has been sent.
func (c *cluster) changes(node string) shell {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.shells[node]
}

func (c *cluster) refuseChanges(node, why string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	sh := c.shells[node]
	sh.refusal = why
	c.shells[node] = sh
}

func (c *cluster) exec(w http.ResponseWriter, r *http.Request, pod string) {
	if _, err := httpstream.Handshake(r, w, []string{remotecommand.StreamProtocolV4Name}); err != nil {
		return
	}
	opened := make(chan httpstream.Stream, 4)
	conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		go func() {
			<-replied
			opened <- stream
		}()
		return nil
	})
	if conn == nil {
		return
	}
	defer conn.Close()
	streams := map[string]httpstream.Stream{}
	for range 1 + strings.Count(r.URL.RawQuery, "=true") {
		stream := <-opened
		streams[stream.Headers().Get(corev1.StreamType)] = stream
	}
	// The script and its arguments follow nsenter's and the shell's.
	command := r.URL.Query()["command"]
	output, err := c.play(strings.TrimPrefix(pod, "ingot-shell-"), command[5], command[7:], streams[corev1.StreamTypeStdin])
	status := metav1.Status{Status: metav1.StatusSuccess}
	if err != nil {
		status = metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}
	}
	// A client that has gone is told nothing.
	if stdout := streams[corev1.StreamTypeStdout]; stdout != nil {
		_, _ = io.WriteString(stdout, output)
	}
	_ = json.NewEncoder(streams[corev1.StreamTypeError]).Encode(status)
	for _, stream := range streams {
		stream.Close()
	}
	<-conn.CloseChan()
}

func (c *cluster) play(node, script string, args []string, input io.Reader) (output string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	sh := c.shells[node]
	defer func() { c.shells[node] = sh }()
	switch {
	case strings.Contains(script, "change.partial"):
		return "", sh.start(c, node, input)
	case strings.Contains(script, "cat outcome") && len(sh.jobs) > 0:
		return sh.jobs[len(sh.jobs)-1]["id"] + "\n" + sh.outcome, nil
	case strings.Contains(script, "cat outcome"):
		return "", nil
	case strings.Contains(script, "df -B1"):
		return "100000000000 50000000000\n" + strings.Join(sh.received, "\n"), nil
	case strings.Contains(script, "gunzip"):
		sh.received = append(sh.received, args[len(args)-1])
		content, err := gzip.NewReader(input)
		if err == nil {
			_, err = io.Copy(io.Discard, content)
		}
		return "", err
	case strings.Contains(script, "/etc/kubernetes/pki"):
		return c.packKeys(args)
	case strings.Contains(script, "printf keepalived") && c.files["/etc/ingot/keepalived.sh"] != nil:
		return "keepalived", nil
	case strings.Contains(script, "printf kube-vip"):
		return "kube-vip", nil
	case strings.Contains(script, `cat "$1"`):
		return string(c.files[args[0]]) + "whole\n", nil
	}
	return "", fmt.Errorf("a scripted node cannot run %s", script)
}

var plannedVersion = regexp.MustCompile(`(?m)^version=(v.*)$`)

func (sh *shell) start(c *cluster, name string, input io.Reader) error {
	content, err := gzip.NewReader(input)
	if err != nil {
		return err
	}
	job, archive := map[string]string{}, tar.NewReader(content)
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		// A job that is cut short lacks what the test looks for.
		text, _ := io.ReadAll(archive)
		job[header.Name] = string(text)
	}
	if sh.jobs, sh.outcome = append(sh.jobs, job), "done\n"; sh.refusal != "" {
		sh.outcome = "undone\n" + sh.refusal
		return nil
	}
	version := plannedVersion.FindStringSubmatch(job["plan.sh"])
	if version == nil {
		return nil
	}
	patch := fmt.Appendf(nil, `{"status": {"nodeInfo": {"kubeletVersion": %q}}}`, version[1])
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	return c.objects.Status().Patch(context.Background(), node, client.RawPatch(types.MergePatchType, patch))
}

func (c *cluster) packKeys(names []string) (string, error) {
	var packed strings.Builder
	archive := tar.NewWriter(&packed)
	for _, name := range names {
		content := c.files[pkiFolder+name]
		headerErr := archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))})
		if _, err := archive.Write(content); err != nil || headerErr != nil {
			return "", errors.Join(headerErr, err)
		}
	}
	err := archive.Close()
	return packed.String(), err
}
