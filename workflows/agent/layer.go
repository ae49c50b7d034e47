package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image/layer"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/installer/mirror"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// layering adds the Kubernetes layer, or a backup's files, to an image that has just been written.
type layering struct {
	written *writtenDisk
	unpack  func(root string) error
	note    func(format string, args ...any)
	// replaces lets it go on an image that has an older Kubernetes.
	replaces bool
}

func (s *step) layering(ctx context.Context) layering {
	return layering{
		written: s.written,
		unpack:  func(root string) error { return s.unpackArchive(ctx, root) },
		note:    func(format string, args ...any) { s.note(ctx, format, args...) },
	}
}

func (s *step) layKubernetes(ctx context.Context) error {
	l := s.layering(ctx)
	l.replaces = s.action.Flag(protocol.ReplaceKubernetes)
	return l.run()
}

// layData unpacks a backup's files, for which the root has room only once it has grown.
func (s *step) layData(ctx context.Context) error {
	l := s.layering(ctx)
	return l.inGrownRoot(func(root *os.Root) error { return l.unpack(root.Name()) })
}

func (l layering) run() error { return l.inGrownRoot(l.layOn) }

func (l layering) inGrownRoot(change func(*os.Root) error) error {
	switch {
	case l.written == nil:
		return errNoImage
	case l.written.committed:
		return fmt.Errorf("the root cannot grow once the partition table is written: put this action right after %s, "+
			"or give that the variable DEFER_PARTITION_TABLE: \"true\" and put %s after this action", protocol.ActionImage, protocol.ActionCommit)
	}
	return l.written.edit(disk.MountRoot, func(root *os.Root, partition disk.Partition) error {
		if err := l.makeRoom(root.Name(), partition); err != nil {
			return err
		}
		if err := change(root); err != nil {
			return err
		}
		return l.askForRelabelling(root)
	})
}

func (l layering) layOn(root *os.Root) error {
	if layer.HasKubeadm(root.FS()) {
		if !l.replaces {
			return layer.ErrSecondKubeadm
		}
		// The layer's store of images would be mixed up with this one, file by file.
		if err := root.RemoveAll("var/lib/containerd"); err != nil {
			return err
		}
	}
	if err := l.unpack(root.Name()); err != nil {
		return err
	}
	if !layer.HasKubeadm(root.FS()) {
		return errors.New("the archive at ARCHIVE_URL holds no kubeadm: use one from `ingot image build --layer-only`")
	}
	return checkKubeadmRuns(root)
}

// checkKubeadmRuns is for a layer that a template names, or that was chosen by a
// row because the image does not tell its architecture.
func checkKubeadmRuns(root *os.Root) error {
	for _, name := range layer.KubeadmPaths() {
		if err := layer.CheckArch(archOfProgram(root, name), arch.Host); err != nil {
			return err
		}
	}
	return nil
}

func archOfProgram(root *os.Root, name string) arch.Arch {
	file, err := root.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	return arch.OfProgram(file)
}

func (l layering) makeRoom(mountPoint string, partition disk.Partition) error {
	grown, err := l.written.pending.Grow(partition)
	if err != nil {
		return err
	}
	var growErr error
	if l.written.twin != nil {
		// The partition has grown with the image, and its end is the mirror's.
		grown.Size = mirror.DataSize(grown)
	}
	if grown != partition {
		if growErr = disk.GrowFilesystem(mountPoint, grown.Size); growErr != nil {
			// cloud-init will try with the system's own tools, and there may be room enough until then.
			l.note("the root filesystem could not be grown: %v", growErr)
		} else {
			l.note("the root on partition %d has grown to %s", grown.Number, humanize.IBytes(uint64(grown.Size)))
		}
	}
	var stat unix.Statfs_t
	if err := unix.Statfs(mountPoint, &stat); err != nil {
		return os.NewSyscallError("statfs", err)
	}
	free := int64(stat.Bavail) * stat.Bsize
	if free < layer.Room && growErr != nil {
		return fmt.Errorf("the root on partition %d of %s is too small for Kubernetes, and could not be grown (%w): use an image with %s free",
			partition.Number, l.written.disk.Path, growErr, humanize.IBytes(layer.Room))
	}
	follows := func(p disk.Partition) bool { return p.Start > partition.Start }
	return layer.CheckRoom(free, !slices.ContainsFunc(l.written.pending.Partitions, follows))
}

// askForRelabelling has a system with SELinux label the new files, which only
// its own policy can do.
func (l layering) askForRelabelling(root *os.Root) error {
	if _, err := root.Lstat("etc/selinux/config"); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	l.note("if SELinux is on, the first boot labels the new files and restarts once")
	return root.WriteFile(".autorelabel", nil, 0o644)
}
