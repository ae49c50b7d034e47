package apiserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"
)

const (
	// scrubFile is in a folder whose store still holds traces of deleted secrets.
	scrubFile = "scrub-requested"
	// scrubBatch keeps one write below etcd's limit, but for an object that is near it alone.
	scrubBatch     = 512 << 10
	scrubBatchKeys = 100
)

// RequestScrub has the store in dir written anew when it next closes or starts.
// etcd keeps what was deleted, in its log and in the free pages of its database.
func RequestScrub(dir string) error { return os.WriteFile(filepath.Join(dir, scrubFile), nil, 0o600) }

// scrub runs while etcd is stopped. A crash at any point leaves a whole store.
// The copy from before a migration has the deleted keys too, and so goes.
func (f *folder) scrub(log *zap.Logger) error {
	if _, err := os.Stat(f.path(scrubFile)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	old, fresh := f.path(etcdDir), f.path("etcd.scrubbed")
	err := copyStore(old, fresh, log)
	if err == nil {
		err = unix.Renameat2(unix.AT_FDCWD, old, unix.AT_FDCWD, fresh, unix.RENAME_EXCHANGE)
	}
	if err := errors.Join(err, os.RemoveAll(fresh), os.RemoveAll(f.path(OldFormatDir))); err != nil {
		return fmt.Errorf("deleted keys may still be read from %s, which could not be written anew: %w", old, err)
	}
	return os.Remove(f.path(scrubFile))
}

func copyStore(from, to string, log *zap.Logger) error {
	var objects []*mvccpb.KeyValue
	err := withEtcd(from, log, func(ctx context.Context, source *etcd) error {
		all, err := source.client.KV.Get(ctx, "", clientv3.WithFromKey())
		if err == nil {
			objects = all.Kvs
		}
		return err
	})
	if err != nil {
		return err
	}
	return writeStore(to, objects, log)
}

// writeStore replaces whatever is in dir with a store that has objects, and no history.
func writeStore(dir string, objects []*mvccpb.KeyValue, log *zap.Logger) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return withEtcd(dir, log, func(ctx context.Context, target *etcd) error { return putAll(ctx, target, objects) })
}

// withEtcd runs a member in dir for as long as work takes.
func withEtcd(dir string, log *zap.Logger, work func(context.Context, *etcd) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*startTimeout)
	defer cancel()
	member, err := startEtcd(ctx, dir, log)
	if err != nil {
		return err
	}
	defer context.AfterFunc(member.breakdown, cancel)()
	err = work(ctx, member)
	member.close()
	return cmp.Or(context.Cause(member.breakdown), err)
}

func putAll(ctx context.Context, target *etcd, objects []*mvccpb.KeyValue) error {
	var batch []clientv3.Op
	size := 0
	flush := func() error {
		_, err := target.client.Txn(ctx).Then(batch...).Commit()
		batch, size = nil, 0
		return err
	}
	for _, entry := range objects {
		// Only Events have a lease, and they were soon to expire.
		if entry.Lease != 0 {
			continue
		}
		if size+len(entry.Value) > scrubBatch || len(batch) == scrubBatchKeys {
			if err := flush(); err != nil {
				return err
			}
		}
		batch, size = append(batch, clientv3.OpPut(string(entry.Key), string(entry.Value))), size+len(entry.Value)
	}
	return flush()
}
