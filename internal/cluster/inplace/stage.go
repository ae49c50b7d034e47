package inplace

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"

	"github.com/ingot/ingot/internal/cluster/nodeshell"
	"github.com/ingot/ingot/internal/cluster/osimage"
	"github.com/ingot/ingot/internal/image/layer"
)

// inventoryScript prints the bytes of /var/lib's filesystem and how many are free, and then what the node has of a version.
const inventoryScript = `df -B1 --output=size,avail /var/lib | tail -n 1
ctr -n k8s.io images list -q 'labels."io.cri-containerd.pinned"==pinned'
ls "/var/lib/ingot/upgrade/$1" 2>/dev/null || true
`

const programScript = `mkdir -p "/var/lib/ingot/upgrade/$1"
cd "/var/lib/ingot/upgrade/$1"
gunzip >"$2.partial"
sync "$2.partial"
mv "$2.partial" "$2"
`

// The kubelet must not collect what the node may be unable to pull again. The label comes last, and so stands for the whole.
const imageScript = `mkdir -p /var/lib/ingot/upgrade
cd /var/lib/ingot/upgrade
gunzip >image.tar
ctr -n k8s.io images import image.tar >/dev/null
rm image.tar
sync
ctr -n k8s.io images label "$2" io.cri-containerd.pinned=pinned >/dev/null
`

const frameBytes = 64 << 10

// evictionPercent is the share of a disk below which the kubelet begins to evict pods.
const evictionPercent = 15

// part returns the name by which a node knows a member of the layer, and the script that takes it in. Both are empty if the node has no use for it.
func (n Node) part(member string) (name, script string) {
	if image, isImage := strings.CutPrefix(member, layer.ImagesFolder); isImage {
		program, _, _ := strings.Cut(path.Base(image), ":")
		controlPlanes := []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "metrics-server"}
		// The user may have preloaded an etcd too.
		if !n.IsControlPlane && strings.HasPrefix(image, defaultRepository+"/") && slices.Contains(controlPlanes, program) {
			return "", ""
		}
		return image, imageScript
	}
	if slices.Contains([]string{"usr/bin/kubeadm", "usr/bin/kubelet", "usr/bin/kubectl"}, member) {
		return path.Base(member), programScript
	}
	return "", ""
}

// Upgrader is a node, with the layer of its next version.
type Upgrader struct {
	Node  Node
	Layer osimage.Ready
}

// stage gives each node the new programs and images, which nothing uses yet. It first makes sure that all have room.
func (r *run) stage(ctx context.Context, nodes []Upgrader) error {
	lacking := make([][]string, len(nodes))
	for i, u := range nodes {
		var err error
		if lacking[i], err = r.findLacking(ctx, u); err != nil {
			return err
		}
	}
	for i, u := range nodes {
		err := layer.Walk(u.Layer.Layer, func(member *tar.Header, content io.Reader) error {
			name, script := u.Node.part(member.Name)
			if !slices.Contains(lacking[i], name) {
				return nil
			}
			r.Say(u.Node.Name, fmt.Sprintf("getting %s (%s)", name, humanize.IBytes(uint64(member.Size))))
			return r.send(ctx, u.Node.Name, script, []string{u.Layer.Manifest.KubernetesVersion, name}, func(w io.Writer) error {
				_, err := io.Copy(w, content)
				return err
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) findLacking(ctx context.Context, u Upgrader) (lacking []string, err error) {
	version := u.Layer.Manifest.KubernetesVersion
	inventory, err := r.cluster.Ask(ctx, u.Node.Name, inventoryScript, version)
	if err != nil {
		return nil, err
	}
	var size, free, needed int64
	if _, err := fmt.Sscan(inventory, &size, &free); err != nil {
		return nil, fmt.Errorf("reading how much room %s has: %w", u.Node.Name, err)
	}
	has, hasImages := strings.Fields(inventory), false
	err = layer.Walk(u.Layer.Layer, func(member *tar.Header, _ io.Reader) error {
		hasImages = hasImages || strings.HasPrefix(member.Name, layer.ImagesFolder)
		if name, _ := u.Node.part(member.Name); name != "" && !slices.Contains(has, name) {
			// An image is there as an archive, as a blob and unpacked. A program is staged, installed, and its old one is saved.
			lacking, needed = append(lacking, name), needed+3*member.Size
		}
		return nil
	})
	switch spare := free - size*evictionPercent/100; {
	case err != nil:
		return nil, &Failure{Node: r.Node.Name, Cause: err.Error()}
	case !hasImages:
		const cause = "the layer %s is from an older Ingot, and has no archives of its images: build it again"
		return nil, &Failure{Node: r.Node.Name, Cause: fmt.Sprintf(cause, u.Layer.Layer)}
	case needed > max(spare, 0):
		const cause = "%s needs %s for %s, and has %s before its kubelet would evict pods: make room on it"
		return nil, &Failure{Node: r.Node.Name, Cause: fmt.Sprintf(cause,
			u.Node.Name, humanize.IBytes(uint64(needed)), version, humanize.IBytes(uint64(max(spare, 0))))}
	}
	return lacking, nil
}

// send gives a script what write produces, compressed with gzip, which every node has and which shows a stream that was cut.
func (r *run) send(ctx context.Context, node, script string, args []string, write func(io.Writer) error) error {
	reader, writer := io.Pipe()
	written := make(chan error, 1)
	go func() {
		// The compressor writes a few hundred bytes at a time, and each write would travel as a frame of its own.
		frames := bufio.NewWriterSize(writer, frameBytes)
		compressor := gzip.NewWriter(frames)
		err := write(compressor)
		if err == nil {
			err = errors.Join(compressor.Close(), frames.Flush())
		}
		writer.CloseWithError(err)
		written <- err
	}()
	err := r.cluster.Run(ctx, node, nodeshell.Script{Text: script, Args: args, Input: reader})
	reader.Close()
	if writeErr := <-written; writeErr != nil && !errors.Is(writeErr, io.ErrClosedPipe) {
		return writeErr
	}
	return err
}
