package apiserver

import (
	"bytes"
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

// checkDatabase reads all of etcd's database, and returns the last log entry that it holds.
func checkDatabase(path string) (applied uint64, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, unreadable(path, err)
	}
	if info.Size() == 0 {
		return 0, damaged(path, "is empty")
	}
	// The library maps the file and trusts its pages. Its own check would crash in another goroutine.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(path, "is corrupt: %v", cause)
		}
	}()
	db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: 5 * time.Second})
	switch _, systemError := errors.AsType[*os.PathError](err); {
	case systemError:
		return 0, err
	case errors.Is(err, bolterrors.ErrTimeout):
		return 0, fmt.Errorf("another program holds %s; stop it", path)
	case err != nil:
		return 0, damaged(path, "is cut or corrupt: %w", err)
	}
	defer db.Close()
	err = db.View(func(tx *bolt.Tx) error {
		if tx.Size() > info.Size() {
			return damaged(path, "is cut: it has %d of %d bytes", info.Size(), tx.Size())
		}
		if applied, err = readDatabase(tx); err != nil {
			return damaged(path, "is corrupt: %w", err)
		}
		return nil
	})
	return applied, err
}

func readDatabase(tx *bolt.Tx) (applied uint64, err error) {
	err = tx.ForEach(func(_ []byte, bucket *bolt.Bucket) error { return checkKeyOrder(bucket) })
	if err != nil {
		return 0, err
	}
	meta, revisions := tx.Bucket(schema.Meta.Name()), tx.Bucket(schema.Key.Name())
	if meta == nil || revisions == nil {
		return 0, errors.New("it lacks etcd's buckets")
	}
	if index := meta.Get(schema.MetaConsistentIndexKeyName); index != nil {
		applied = binary.BigEndian.Uint64(index)
	}
	return applied, checkObjects(revisions)
}

// checkKeyOrder walks a bucket's leaves, and looks each key up through the branches too.
func checkKeyOrder(bucket *bolt.Bucket) error {
	var previous []byte
	finder := bucket.Cursor()
	return bucket.ForEach(func(key, _ []byte) error {
		found, _ := finder.Seek(key)
		if bytes.Compare(previous, key) >= 0 || !bytes.Equal(found, key) {
			return errors.New("its keys are out of order")
		}
		previous = key
		return nil
	})
}

// checkObjects parses each object's last revision. The pages have no checksums, and
// one object that cannot be read would fail every list of its kind.
func checkObjects(revisions *bolt.Bucket) error {
	objects := map[string][]byte{}
	err := revisions.ForEach(func(_, value []byte) error {
		var revision mvccpb.KeyValue
		if err := revision.Unmarshal(value); err != nil {
			return err
		}
		if len(revision.Key) == 0 {
			return errors.New("a revision has no key")
		}
		objects[string(revision.Key)] = revision.Value
		return nil
	})
	if err != nil {
		return err
	}
	for key, object := range objects {
		// A deletion has no value.
		if len(object) > 0 && !json.Valid(object) {
			return fmt.Errorf("the object %.200q cannot be read", key)
		}
	}
	return nil
}
