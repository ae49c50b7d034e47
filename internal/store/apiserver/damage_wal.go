package apiserver

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/etcdserver/api/snap"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/etcd/server/v3/storage/wal/walpb"
	"go.etcd.io/raft/v3/raftpb"
	"go.uber.org/zap"
)

// walContent is what etcd's write-ahead log holds. The library's own check names no file.
type walContent struct {
	firstFile, lastFile   string
	firstIndex, lastIndex uint64
	state                 raftpb.HardState
	snapshots             []walpb.Snapshot
	// checksum runs on from one file into the next.
	checksum uint32
}

func readWAL(dir string) (*walContent, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, unreadable(dir, err)
	}
	log := &walContent{}
	var lastSequence uint64
	var torn bool
	for _, file := range files {
		var sequence, index uint64
		_, err := fmt.Sscanf(file.Name(), "%016x-%016x.wal", &sequence, &index)
		if err != nil || !strings.HasSuffix(file.Name(), ".wal") {
			continue
		}
		path := filepath.Join(dir, file.Name())
		switch {
		case log.firstFile == "":
			log.firstFile, log.firstIndex = path, index
		case sequence != lastSequence+1:
			return nil, damaged(dir, "lacks the file before %s", file.Name())
		case torn || index != log.lastIndex+1:
			// A crash can tear only the last file.
			return nil, damaged(log.lastFile, "is cut or corrupt after entry %d", log.lastIndex)
		}
		log.lastIndex = max(index, 1) - 1
		if torn, err = log.readFile(path); err != nil {
			return nil, err
		}
		log.lastFile, lastSequence = path, sequence
	}
	if log.firstFile == "" {
		return nil, damaged(dir, "has no log file")
	}
	return log, nil
}

// readFile tells whether the file ends within a record.
func (c *walContent) readFile(path string) (torn bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return false, unreadable(path, err)
	}
	defer file.Close()
	decoder := wal.NewDecoder(fileutil.NewFileReader(file))
	var record walpb.Record
	var hasHeader bool
	for err == nil {
		if err = decoder.Decode(&record); err != nil {
			break
		}
		switch record.Type {
		case wal.CrcType:
			if c.checksum != 0 && record.Crc != c.checksum {
				return false, damaged(c.lastFile, "is cut, or is not the file that came before %s", filepath.Base(path))
			}
			decoder.UpdateCRC(record.Crc)
		case wal.MetadataType:
			hasHeader = true
		default:
			err = c.add(record)
		}
	}
	c.checksum = decoder.LastCRC()
	torn = errors.Is(err, io.ErrUnexpectedEOF)
	if !torn && !errors.Is(err, io.EOF) {
		return false, damaged(path, "is corrupt: %w", err)
	}
	// A file gets its name only once its header is synced.
	if !hasHeader {
		return false, damaged(path, "is cut or corrupt: it has no header")
	}
	return torn, nil
}

func (c *walContent) add(record walpb.Record) (err error) {
	switch record.Type {
	case wal.EntryType:
		var entry raftpb.Entry
		err = entry.Unmarshal(record.Data)
		c.lastIndex = entry.Index
	case wal.StateType:
		err = c.state.Unmarshal(record.Data)
	case wal.SnapshotType:
		var snapshot walpb.Snapshot
		err = snapshot.Unmarshal(record.Data)
		c.snapshots = append(c.snapshots, snapshot)
	default:
		err = fmt.Errorf("a record has the unknown type %d", record.Type)
	}
	return err
}

// findStart returns the entry after which etcd will replay the log: that of the
// newest snapshot that the log records, and whose file is in snapDir.
func (c *walContent) findStart(snapDir string) (uint64, error) {
	var broken *DamageError
	lack := damaged(filepath.Dir(c.firstFile), "lacks the file before %s, or %s lacks a snapshot that replaces it",
		filepath.Base(c.firstFile), snapDir)
	for _, snapshot := range slices.Backward(c.snapshots) {
		if snapshot.Index > c.state.Commit || snapshot.Index < c.firstIndex {
			continue
		}
		path := filepath.Join(snapDir, fmt.Sprintf("%016x-%016x.snap", snapshot.Term, snapshot.Index))
		var err error
		// A new log begins with an empty snapshot, which has no file.
		if snapshot.Index > 0 {
			_, err = snap.Read(zap.NewNop(), path)
		}
		switch {
		case err == nil && broken == nil:
			return snapshot.Index, nil
		case err == nil:
			broken.remedy = deleteFile
			return 0, broken
		case errors.Is(err, fs.ErrPermission):
			return 0, err
		case broken == nil && !errors.Is(err, fs.ErrNotExist):
			broken = &DamageError{Path: path, Fault: fmt.Errorf("is cut or corrupt: %w", err)}
		}
	}
	if broken != nil {
		return 0, broken
	}
	return 0, lack
}
