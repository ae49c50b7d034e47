package localstorage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ingot/ingot/internal/installer/volumedisk"
	"github.com/ingot/ingot/internal/node/program"
)

// retryInterval spares the node a failing mount at every pass.
const retryInterval = 15 * time.Second

// Keeper gives a node's volumes their filesystems. It never deletes or overwrites data, but in Delete.
type Keeper struct {
	// Root is "/" outside tests.
	Root string

	// failed has the time of each volume's last failure.
	failed map[string]time.Time
}

func (k *Keeper) entry(name string) string      { return filepath.Join(k.Root, Folder, name) }
func (k *Keeper) file(name string) string       { return filepath.Join(k.Root, store, name+fileSuffix) }
func (k *Keeper) mountPoint(name string) string { return filepath.Join(k.Root, mountFolder, name) }

// Pass looks at every volume, and is safe to repeat. The first of each boot must end before the kubelet starts.
func (k *Keeper) Pass(ctx context.Context) error {
	isBeforePods := !exists(k.mountPoint(""))
	if err := errors.Join(os.MkdirAll(k.mountPoint(""), 0o700), os.MkdirAll(k.entry(""), 0o700)); err != nil {
		return err
	}
	if k.failed == nil {
		k.failed = map[string]time.Time{}
	}
	storeErr := k.openStore(ctx)
	all := []error{storeErr}
	for _, name := range k.names() {
		if time.Since(k.failed[name]) < retryInterval {
			continue
		}
		err := storeErr
		if err == nil {
			err = k.keep(ctx, name, isBeforePods)
		}
		if err == nil {
			all = append(all, os.RemoveAll(k.entry(faultFolder+"/"+name)))
			continue
		}
		k.failed[name] = time.Now()
		all = append(all, fmt.Errorf("%s: %w", name, err), note(k.Root, faultFolder, name, err.Error()))
	}
	return errors.Join(all...)
}

// openStore fails for as long as a volume disk is missing, so that no volume lands on the system disk in its place.
func (k *Keeper) openStore(ctx context.Context) error {
	dir := filepath.Join(k.Root, store)
	name, err := volumedisk.NameIn(k.Root)
	if err := errors.Join(err, os.MkdirAll(dir, 0o700)); err != nil || name == "" || isMounted(dir) {
		return err
	}
	if hidden, _ := filepath.Glob(k.file("*")); len(hidden) > 0 { // It fails only for a bad pattern.
		return fmt.Errorf("the volume disk would hide the volumes in %s: move them onto it", store)
	}
	d, isBlank, err := volumedisk.Find(ctx, name)
	if err == nil && isBlank {
		// The volumes are few large files, which need few inodes.
		err = program.Run(ctx, "mkfs.ext4", "-q", "-m", "0", "-T", "largefile4", "-L", volumedisk.Label, d.Path)
	}
	if err == nil {
		err = program.Run(ctx, "mount", "-t", "ext4", "-o", "noatime,nodev,nosuid,noexec", d.Path, dir)
	}
	if err != nil {
		return fmt.Errorf("the volume disk: %w", err)
	}
	return os.Chmod(dir, 0o700)
}

// names returns the volumes that are ordered, and those that the store has, perhaps from before the OS was installed.
func (k *Keeper) names() (names []string) {
	// A folder that is missing has none.
	orders, _ := os.ReadDir(k.entry(Sizes))
	files, _ := os.ReadDir(filepath.Join(k.Root, store))
	for _, entry := range slices.Concat(orders, files) {
		if name := strings.TrimSuffix(entry.Name(), fileSuffix); isVolumeName(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (k *Keeper) keep(ctx context.Context, name string, isBeforePods bool) (err error) {
	switch entry, entryErr := os.Lstat(k.entry(name)); {
	case entryErr == nil && entry.IsDir() && !isBeforePods:
		// The reason for which it could not move stands until the next boot.
		reason, _ := os.ReadFile(k.entry(faultFolder + "/" + name))
		return errors.New(cmp.Or(string(reason), "its size is not enforced until the node restarts"))
	case entryErr == nil && entry.IsDir():
		if err = k.takeIn(ctx, name); err != nil {
			err = fmt.Errorf("it stays a folder on the system disk, whose size is not enforced: %w", err)
		}
	case exists(k.file(name)):
	case entryErr == nil:
		err = fmt.Errorf("its file %s is gone: put it back, or start anew with `ingot-node delete-volume %s` on the node", k.file(name), name)
	default:
		err = k.create(ctx, name, "")
	}
	if err != nil || isMounted(k.mountPoint(name)) && exists(k.entry(name)) {
		return err
	}
	return k.offer(ctx, name)
}

// takeIn moves a restored volume into a filesystem of its own. The folder goes only once all of it is there.
func (k *Keeper) takeIn(ctx context.Context, name string) error {
	if err := k.create(ctx, name, k.entry(name)); err != nil {
		return err
	}
	moved := k.entry(".moved")
	if err := os.RemoveAll(moved); err != nil {
		return err
	}
	if err := rename(k.entry(name), moved); err != nil {
		return err
	}
	return os.RemoveAll(moved)
}

// offer mounts a volume, and then makes the link by which the kubelet finds it.
func (k *Keeper) offer(ctx context.Context, name string) error {
	file, err := os.Stat(k.file(name))
	if err == nil && !isMounted(k.mountPoint(name)) {
		err = mount(ctx, k.file(name), k.mountPoint(name))
	}
	if err == nil {
		err = note(k.Root, Sizes, name, strconv.FormatInt(file.Size(), 10))
	}
	if err == nil && isMounted(filepath.Join(k.Root, store)) {
		err = note(k.Root, OnVolumeDisk, name, "")
	}
	if err != nil || exists(k.entry(name)) {
		return err
	}
	return os.Symlink(filepath.Join(k.mountPoint(name), dataFolder), k.entry(name))
}

// Delete erases a volume that no pod uses. If its claim still exists, that gets an empty one.
func (k *Keeper) Delete(ctx context.Context, name string) error {
	if !isVolumeName(name) || !exists(k.entry(name)) && !slices.Contains(k.names(), name) {
		return fmt.Errorf("this node has no volume %q: give the name of a PersistentVolume, as `ls %s` lists them", name, Folder)
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return err
	}
	if strings.Contains(string(mounts), "kubernetes.io~local-volume/"+name+" ") {
		return fmt.Errorf("a pod uses %s: delete that first", name)
	}
	// A pass that comes in between finds a link and no file, and so makes and mounts nothing.
	if err := os.RemoveAll(k.file(name)); err != nil {
		return err
	}
	if isMounted(k.mountPoint(name)) {
		if err := program.Run(ctx, "umount", k.mountPoint(name)); err != nil {
			return err
		}
	}
	for _, folder := range []string{Sizes, OnVolumeDisk, faultFolder, ""} {
		err = errors.Join(err, os.RemoveAll(k.entry(filepath.Join(folder, name))))
	}
	return err
}
