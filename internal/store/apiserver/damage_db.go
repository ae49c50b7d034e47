package apiserver

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/schema"
)

// databaseContent is what etcd's database holds.
type databaseContent struct {
	// applied is the last entry of the log that it has taken in.
	applied uint64
	objects []*mvccpb.KeyValue
}

// readDatabase reads and checks all of etcd's database, and changes nothing.
func readDatabase(path string) (content databaseContent, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return content, unreadable(path, err)
	}
	if info.Size() == 0 {
		return content, damaged(path, "is empty")
	}
	// The library maps the file and trusts its pages.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(path, "is corrupt: %v", cause)
		}
	}()
	db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: 5 * time.Second})
	switch _, systemError := errors.AsType[*os.PathError](err); {
	case systemError:
		return content, err
	case errors.Is(err, bolterrors.ErrTimeout):
		return content, fmt.Errorf("another program holds %s; stop it", path)
	case err != nil:
		return content, damaged(path, "is cut or corrupt: %w", err)
	}
	defer db.Close()
	err = db.View(func(tx *bolt.Tx) error {
		if tx.Size() > info.Size() {
			return damaged(path, "is cut: it has %d of %d bytes", info.Size(), tx.Size())
		}
		if err := content.read(tx); err != nil {
			return damaged(path, "is corrupt: %w", err)
		}
		return nil
	})
	return content, err
}

func (c *databaseContent) read(tx *bolt.Tx) error {
	file, err := os.Open(tx.DB().Path())
	if err != nil {
		return err
	}
	defer file.Close()
	tree := pageTree{file: file, size: uint64(tx.Size()), pageSize: uint64(tx.DB().Info().PageSize), reached: map[uint64]bool{}}
	if err := tree.check(uint64(tx.Cursor().Bucket().Root()), nil, nil); err != nil {
		return err
	}
	meta, revisions := tx.Bucket(schema.Meta.Name()), tx.Bucket(schema.Key.Name())
	if meta == nil || revisions == nil {
		return errors.New("it lacks etcd's buckets")
	}
	if index := meta.Get(schema.MetaConsistentIndexKeyName); index != nil {
		c.applied = binary.BigEndian.Uint64(index)
	}
	return c.readObjects(revisions)
}

// readObjects takes each object's last revision, and parses it. The pages have no
// checksums, and one object that cannot be read would fail every list of its kind.
func (c *databaseContent) readObjects(revisions *bolt.Bucket) error {
	latest := map[string]*mvccpb.KeyValue{}
	err := revisions.ForEach(func(_, value []byte) error {
		revision := &mvccpb.KeyValue{}
		if err := revision.Unmarshal(value); err != nil {
			return err
		}
		if len(revision.Key) == 0 {
			return errors.New("a revision has no key")
		}
		latest[string(revision.Key)] = revision
		return nil
	})
	if err != nil {
		return err
	}
	for key, object := range latest {
		// A deletion has no value.
		if len(object.Value) == 0 {
			continue
		}
		if !json.Valid(object.Value) {
			return fmt.Errorf("the object %.200q cannot be read", key)
		}
		c.objects = append(c.objects, object)
	}
	return nil
}
