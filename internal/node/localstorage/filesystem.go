package localstorage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/node/program"
)

const (
	// leastSize has room for a journal.
	leastSize = 4 << 20
	// One part in systemShare of the root stays free. The kubelet evicts pods when 15% is left.
	systemShare = 5
)

// create makes a volume's file, with a copy of the folder from if that is given. The file has its name only once it is whole.
func (k *Keeper) create(ctx context.Context, name, from string) error {
	text, err := os.ReadFile(k.entry(Sizes + "/" + name))
	if err != nil {
		return err
	}
	size, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return fmt.Errorf("its size: %w", err)
	}
	size = max(size, leastSize)
	draft, dir := filepath.Join(k.Root, store, ".new"), k.mountPoint(".new")
	// An earlier process may have been stopped with the draft mounted.
	_ = unix.Unmount(dir, 0)
	if err := errors.Join(os.RemoveAll(draft), k.checkRoom(size)); err != nil {
		return err
	}
	defer os.Remove(draft)
	if err := format(ctx, draft, size); err != nil {
		return err
	}
	if err := mount(ctx, draft, dir); err != nil {
		return err
	}
	if err := errors.Join(fill(ctx, filepath.Join(dir, dataFolder), from), unix.Unmount(dir, 0)); err != nil {
		return err
	}
	// A volume disk may have a later state than the backup, and the consent to a restore does not name that disk.
	if exists(k.file(name)) {
		if err := rename(k.file(name), k.file(name)+time.Now().UTC().Format(".before-2006-01-02-150405")); err != nil {
			return err
		}
	}
	return rename(draft, k.file(name))
}

func (k *Keeper) checkRoom(size int64) error {
	dir := filepath.Join(k.Root, store)
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return os.NewSyscallError("statfs", err)
	}
	room, place := int64(stat.Bavail)*stat.Bsize, "volume disk"
	if !isMounted(dir) {
		room, place = room-int64(stat.Blocks)*stat.Bsize/systemShare, "system disk, of which a fifth stays free,"
	}
	if size <= room {
		return nil
	}
	// The room is left out, since it changes all the time and each new text makes an Event.
	return fmt.Errorf("the node's %s has no room for %s: claim less, or free some", place, humanize.IBytes(uint64(size)))
}

// format takes all of the file's room at once, so that filling the volume takes nothing from the node.
func format(ctx context.Context, path string, size int64) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Truncate(size); err != nil {
		return err
	}
	// The room comes second, since mkfs makes holes.
	if err := program.Run(ctx, "mkfs.ext4", "-q", "-F", "-m", "0", "-E", "nodiscard,lazy_itable_init=1,lazy_journal_init=1", path); err != nil {
		return err
	}
	return errors.Join(os.NewSyscallError("fallocate", unix.Fallocate(int(file.Fd()), 0, 0, size)), file.Sync())
}

// fill lets any user of a pod write to a new volume. The folders above keep the node's users out.
func fill(ctx context.Context, dir, from string) (err error) {
	if from == "" {
		err = errors.Join(os.Mkdir(dir, 0o700), os.Chmod(dir, 0o777))
	} else {
		err = program.Run(ctx, "cp", "--archive", "--sparse=always", from, dir)
	}
	if err != nil {
		return err
	}
	// Unmounting flushes too, but does not report a write that failed.
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(os.NewSyscallError("syncfs", unix.Syncfs(int(folder.Fd()))), folder.Close())
}

// mount keeps the kernel from zeroing inode tables, which are zeros already: a loop device would do it by giving up their room.
func mount(ctx context.Context, file, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return program.Run(ctx, "mount", "-t", "ext4", "-o", "loop,noinit_itable", file, dir)
}

func isMounted(dir string) bool {
	var own, parent unix.Stat_t
	return unix.Stat(dir, &own) == nil && unix.Stat(filepath.Dir(dir), &parent) == nil && own.Dev != parent.Dev
}
