// Package backup saves a cluster in one file, and makes of that file the data of a node that takes its place.
//
// A backup is a tar archive, compressed with zstd. It holds cluster.json, etcd.db, and the local volumes under volumes/NODE.
package backup

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	corev1 "k8s.io/api/core/v1"

	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/cluster/nodeshell"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/node/localstorage"
)

const (
	headMember    = "cluster.json"
	etcdMember    = "etcd.db"
	volumesFolder = "volumes"
	// nodeVolumes is where the built-in StorageClass keeps them.
	nodeVolumes = localstorage.Folder
	// wholeMark follows a node's archive, since a stream that breaks between two files would pass for a whole one.
	wholeMark = "whole\n"
)

// volumesList sets $@ to what there is to save. A volume that is a link counts as the folder that it leads to, and one that
// leads nowhere fails the script. The list of those on a volume disk comes first, since a restore goes by it.
const volumesList = `[ -d "$1" ] || mkdir -m 0700 "$1"
cd "$1"
set --
for entry in ./` + localstorage.OnVolumeDisk + ` ./` + localstorage.Sizes + ` ./*; do
	if [ -L "$entry" ] && [ -z "${entry##./pvc-*}" ]; then
		[ -d "$entry" ] || { echo "the volume ${entry#./} is not mounted" >&2; exit 1; }
		set -- "$@" "$entry/."
	elif [ -e "$entry" ] || [ -L "$entry" ]; then
		set -- "$@" "$entry"
	fi
done
`

// tar's status 1 says that a file changed while it was read.
const volumesScript = volumesList + `tar --format=posix --numeric-owner --xattrs --xattrs-include='*' --warning=no-file-ignored -cf - \
	--no-recursion . ${1+--recursion} "$@" || [ $? = 1 ]
echo whole
`

const volumesSizeScript = volumesList + `du -sbc /dev/null "$@" | tail -n 1`

// Head is the first member of a backup.
type Head struct {
	Record
	Created           time.Time `json:"created"`
	KubernetesVersion string    `json:"kubernetesVersion"`
	Keys              Keys      `json:"keys"`
	HasVolumes        bool      `json:"hasVolumes"`
}

// ControlPlane returns the nodes of that group.
func (r Record) ControlPlane() []Node {
	return slices.DeleteFunc(slices.Clone(r.Nodes), func(n Node) bool { return n.Group != clusterfile.ControlPlaneName })
}

// Source is a running cluster.
type Source struct {
	Head
	Cluster *nodeshell.Cluster
	// TempDir takes etcd's snapshot for a moment, since an archive needs its size first.
	TempDir string
	// BeforeVolumes, if set, is called once etcd is saved, so that nothing that it does to the cluster is.
	BeforeVolumes func(context.Context) error
	// Progress hears of the volumes' bytes. It may be nil if there are none.
	Progress func(done, total int64)
}

// Write streams the backup, and holds none of the volumes in memory.
func (s Source) Write(ctx context.Context, w io.Writer) error {
	if err := s.refreshKey(ctx); err != nil {
		return err
	}
	compressor, err := zstd.NewWriter(w)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(compressor)
	head, err := json.MarshalIndent(s.Head, "", "  ")
	if err == nil {
		err = s.add(archive, headMember, int64(len(head)), bytes.NewReader(head))
	}
	if err == nil {
		err = s.addEtcd(ctx, archive)
	}
	if err == nil && s.BeforeVolumes != nil {
		err = s.BeforeVolumes(ctx)
	}
	if err == nil && s.HasVolumes {
		err = s.addVolumes(ctx, archive)
	}
	if err != nil {
		// Without its end, what has been written cannot pass for a backup.
		return err
	}
	return errors.Join(archive.Close(), compressor.Close())
}

// refreshKey takes the key of the Secrets from a node, where its owner may have replaced it. A backup without
// volumes does not, since that must work while no pod can be started.
func (s Source) refreshKey(ctx context.Context) error {
	if !s.HasVolumes || !s.Keys.HasEncryption() || len(s.ControlPlane()) == 0 {
		return nil
	}
	onNode, err := KeysOfNode(ctx, s.Cluster, s.ControlPlane()[0].Hardware.Name)
	if err != nil {
		return fmt.Errorf("reading the key of the Secrets: %w; to do without the nodes, pass --no-volumes", err)
	}
	if onNode.HasEncryption() {
		s.Keys[nodesettings.EncryptionEntry] = onNode[nodesettings.EncryptionEntry]
	}
	return nil
}

func (s Source) add(archive *tar.Writer, name string, size int64, content io.Reader) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: size, ModTime: s.Created}); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}

// addEtcd takes the first member that answers.
func (s Source) addEtcd(ctx context.Context, archive *tar.Writer) error {
	file, err := os.CreateTemp(s.TempDir, ".etcd")
	if err != nil {
		return err
	}
	defer file.Close()
	// With no name it leaves no Secret behind, even after a kill.
	if err := os.Remove(file.Name()); err != nil {
		return err
	}
	var faults error
	for _, n := range s.ControlPlane() {
		snapshot := io.NewOffsetWriter(file, 0)
		err := saveEtcd(ctx, snapshot, s.Cluster.Config, s.Keys, n.Hardware.Name)
		if size, _ := snapshot.Seek(0, io.SeekCurrent); err == nil {
			return s.add(archive, etcdMember, size, io.NewSectionReader(file, 0, size))
		}
		faults = errors.Join(faults, fmt.Errorf("saving etcd from %s: %w", n.Hardware.Name, err))
	}
	return cmp.Or(faults, errors.New("the cluster has no control plane node"))
}

func (s Source) addVolumes(ctx context.Context, archive *tar.Writer) (err error) {
	var done, total int64
	for _, n := range s.Nodes {
		defer func() { err = errors.Join(err, s.Cluster.Leave(ctx, n.Hardware.Name)) }()
		answer, err := s.Cluster.Ask(ctx, n.Hardware.Name, volumesSizeScript, nodeVolumes)
		var size int64
		if err == nil {
			_, err = fmt.Sscan(answer, &size)
		}
		if err != nil {
			return fmt.Errorf("looking at the volumes of %s: %w; to do without any, pass --no-volumes", n.Hardware.Name, err)
		}
		total += size
	}
	count := func(bytes int) {
		done += int64(bytes)
		s.Progress(done, max(done, total))
	}
	for _, n := range s.Nodes {
		if err := s.addVolumesOf(ctx, archive, n.Hardware.Name, count); err != nil {
			return fmt.Errorf("saving the volumes of %s: %w", n.Hardware.Name, err)
		}
	}
	return nil
}

func (s Source) addVolumesOf(ctx context.Context, archive *tar.Writer, node string, count func(bytes int)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() {
		writer.CloseWithError(s.Cluster.Run(ctx, node, nodeshell.Script{Text: volumesScript, Args: []string{nodeVolumes}, Output: writer}))
	}()
	volumes := tar.NewReader(reader)
	for {
		header, err := volumes.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = copyMember(archive, header, io.TeeReader(volumes, counter(count)), ".", path.Join(volumesFolder, node))
		}
		if err != nil {
			return err
		}
	}
	rest, err := io.ReadAll(reader)
	if err == nil && !strings.HasSuffix(string(rest), wholeMark) {
		err = io.ErrUnexpectedEOF
	}
	return err
}

// copyMember moves it from one folder of an archive to another.
func copyMember(archive *tar.Writer, header *tar.Header, content io.Reader, from, to string) error {
	moved := func(name string) string { return path.Join(to, strings.TrimPrefix(name, from)) }
	header.Name, header.Format = moved(header.Name), tar.FormatPAX
	if header.Typeflag == tar.TypeLink {
		header.Linkname = moved(header.Linkname)
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}

type counter func(bytes int)

func (c counter) Write(p []byte) (int, error) {
	c(len(p))
	return len(p), nil
}

// LeavesOut tells whether a volume has its data on a node, where no backup looks.
func LeavesOut(volume *corev1.PersistentVolume) bool {
	switch spec := volume.Spec; {
	case spec.Local != nil:
		return !strings.HasPrefix(spec.Local.Path, nodeVolumes+"/")
	case spec.HostPath != nil:
		return !strings.HasPrefix(spec.HostPath.Path, nodeVolumes+"/")
	}
	return volume.Spec.NodeAffinity != nil
}
