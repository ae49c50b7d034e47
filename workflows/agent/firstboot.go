package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/ingot/ingot/internal/installer/sshd"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// Files of cloud-init, of Cluster API's bootstrap data, and of the reporter.
const (
	cloudInitOutput   = "var/log/cloud-init-output.log"
	cloudInitResult   = "run/cloud-init/result.json"
	bootstrapBegun    = "run/cluster-api/placeholder"
	bootstrapComplete = "run/cluster-api/bootstrap-success.complete"
	// reporterVerdict outlives /run, for an admin machine that answers only after a reboot.
	reporterVerdict = reporterDir + "/verdict.json"
)

const (
	firstBootPoll = time.Second
	// firstBootPatience is how long the reporter tries to be heard. A finished
	// node must not call on the admin machine for ever.
	firstBootPatience = 6 * time.Hour
	// quotedLines is how much of the output a failure's message carries.
	quotedLines = 15
)

// ReportFirstBoot runs in the installed OS, whose root is rootDir. It sends
// cloud-init's output and outcome to the admin machine, and removes what the
// install left for that purpose. The OS works the same if nobody listens.
func ReportFirstBoot(ctx context.Context, rootDir string) error {
	root, err := os.OpenRoot(rootDir)
	if err != nil {
		return err
	}
	defer root.Close()
	var credential protocol.Credential
	if err := readJSON(root, reporterCredential, &credential); err != nil {
		return err
	}
	patient, cancel := context.WithTimeout(ctx, firstBootPatience)
	defer cancel()
	verdict := make(chan protocol.FirstBoot, 1)
	var watcher sync.WaitGroup
	watcher.Go(func() { verdict <- awaitVerdict(patient, root) })
	err = follow(patient, root, credential.Client(), verdict)
	// The watcher must not write into a folder that is being removed.
	cancel()
	watcher.Wait()
	if ctx.Err() != nil {
		// The machine is shutting down. The next boot tries again.
		return nil
	}
	return errors.Join(err, removeReporter(root))
}

// follow sends the output as it grows, and then the verdict with the host keys.
func follow(ctx context.Context, root *os.Root, client *protocol.Client, verdict <-chan protocol.FirstBoot) error {
	if err := client.FirstBoot(ctx, protocol.FirstBoot{}); err != nil {
		return err
	}
	var sent int64
	for {
		var last protocol.FirstBoot
		select {
		case last = <-verdict:
		case <-time.After(firstBootPoll):
		}
		for text := outputFrom(root, sent); text != ""; text = outputFrom(root, sent) {
			if err := client.FirstBoot(ctx, protocol.FirstBoot{Output: text}); err != nil {
				return err
			}
			sent += int64(len(text))
		}
		if last.Outcome != "" {
			// Any earlier, these could be the image's keys, which cloud-init replaces.
			last.HostKeys = sshd.HostKeys(root)
			return client.FirstBoot(ctx, last)
		}
	}
}

// outputFrom returns whole lines where it can, so that the server sees a secret
// in one piece and can hide it.
func outputFrom(root *os.Root, offset int64) string {
	file, err := root.Open(cloudInitOutput)
	if err != nil {
		return ""
	}
	defer file.Close()
	piece, _ := io.ReadAll(io.NewSectionReader(file, offset, protocol.MaxOutput)) // What was read is still of use.
	if end := bytes.LastIndexByte(piece, '\n'); end >= 0 || len(piece) < protocol.MaxOutput {
		piece = piece[:end+1]
	}
	return string(piece)
}

func awaitVerdict(ctx context.Context, root *os.Root) protocol.FirstBoot {
	var verdict protocol.FirstBoot
	if readJSON(root, reporterVerdict, &verdict) == nil {
		return verdict
	}
	store := func(outcome protocol.Outcome, message string) {
		verdict = protocol.FirstBoot{Outcome: outcome, Message: message}
		_ = saveVerdict(root, verdict) // It matters only after a reboot.
	}
	store(protocol.Interrupted, "the machine restarted during its first boot, and cloud-init does not run kubeadm twice")
	var result struct{ V1 struct{ Errors []string } }
	for readJSON(root, cloudInitResult, &result) != nil {
		if pause(ctx, firstBootPoll) != nil {
			return verdict
		}
	}
	store(judge(root, result.V1.Errors))
	return verdict
}

// saveVerdict survives a power cut. Without the file, the next boot would find
// nothing of kubeadm in /run and take that for success.
func saveVerdict(root *os.Root, verdict protocol.FirstBoot) error {
	const draft = reporterVerdict + ".new"
	file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(verdict), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := root.Rename(draft, reporterVerdict); err != nil {
		return err
	}
	dir, err := root.Open(reporterDir)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func judge(root *os.Root, cloudInitErrors []string) (protocol.Outcome, string) {
	exists := func(name string) bool {
		_, err := root.Stat(name)
		return err == nil
	}
	switch {
	case exists(bootstrapComplete) && len(cloudInitErrors) > 0:
		return protocol.Succeeded, "kubeadm has finished, though cloud-init reports: " + strings.Join(cloudInitErrors, "; ")
	case exists(bootstrapComplete):
		return protocol.Succeeded, "kubeadm has finished"
	case exists(bootstrapBegun):
		return protocol.Failed, "kubeadm failed. Its last words:\n" + lastOutput(root)
	case len(cloudInitErrors) > 0:
		return protocol.Failed, fmt.Sprintf("cloud-init failed: %s\n%s", strings.Join(cloudInitErrors, "; "), lastOutput(root))
	}
	return protocol.Succeeded, "cloud-init has finished"
}

// lastOutput returns the end of what the commands printed, without cloud-init's
// own closing lines.
func lastOutput(root *os.Root) string {
	output, _ := root.ReadFile(cloudInitOutput) // With no file there is nothing to quote.
	var lines []string
	for line := range strings.Lines(string(output)) {
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "Cloud-init v.") && !strings.Contains(line, ".py[WARNING]") {
			lines = append(lines, line)
		}
	}
	text := strings.Join(lines[max(0, len(lines)-quotedLines):], "")
	if excess := len(text) - protocol.MaxMessage/2; excess > 0 {
		// The server would not know the second half of a secret for one.
		text = strings.TrimLeftFunc(text[excess:], func(r rune) bool { return r != '\n' })
	}
	return strings.Trim(text, "\n")
}

func readJSON[T any](root *os.Root, name string, into *T) error {
	text, err := root.ReadFile(name)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}
