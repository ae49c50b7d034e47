package apiserver_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/store/apiserver"
)

const (
	database = "etcd/member/snap/db"
	logs     = "etcd/member/wal/*.wal"
	snaps    = "etcd/member/snap/*.snap"
	// lastWords are in the last object that usedFolder stores.
	lastWords = "the-last-object"
)

// usedFolder returns a closed store whose log has several files, and that has taken a snapshot.
func usedFolder(t *testing.T) string {
	dir := t.TempDir()
	server := start(t, apiserver.Options{Dir: dir})
	c := connect(t, server.RESTConfig())
	busy := create(t, c, secret("busy"))
	for i := range 108 {
		size := 1
		if i >= 100 {
			size = 900 << 10
		}
		busy.Data = map[string][]byte{"key": fmt.Append(bytes.Repeat([]byte("k"), size), i)}
		must(t, c.Update(t.Context(), busy))
	}
	must(t, c.Delete(t.Context(), create(t, c, secret("deleted"))))
	create(t, c, secret(lastWords))
	must(t, server.Close())
	return dir
}

// sample is a copy of a folder, for one test to damage. Its methods return the path that they changed.
type sample struct {
	*testing.T
	dir string
}

func newSample(t *testing.T, original string) sample {
	dir := filepath.Join(t.TempDir(), "state")
	must(t, os.CopyFS(dir, os.DirFS(original)))
	return sample{t, dir}
}

func (s sample) all(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(s.dir, pattern))
	if err != nil || len(paths) == 0 {
		s.Fatalf("found no %s: %v", pattern, err)
	}
	return paths
}

func (s sample) first(pattern string) string { return s.all(pattern)[0] }

func (s sample) last(pattern string) string {
	paths := s.all(pattern)
	return paths[len(paths)-1]
}

func (s sample) remove(paths ...string) string {
	for _, path := range paths {
		must(s.T, os.RemoveAll(path))
	}
	return paths[len(paths)-1]
}

func (s sample) cut(path string, size int64) string {
	must(s.T, os.Truncate(path, size))
	return path
}

func (s sample) edit(path string, change func(content []byte)) string {
	content, err := os.ReadFile(path)
	must(s.T, err)
	change(content)
	must(s.T, os.WriteFile(path, content, 0o600))
	return path
}

func (s sample) expectWhole() {
	s.Helper()
	c := connect(s.T, start(s.T, apiserver.Options{Dir: s.dir}).RESTConfig())
	must(s.T, reread(s.T, c, secret(lastWords)))
	create(s.T, c, secret("deleted"))
}

// endOfLog follows the frames of a log file to the zeros behind them.
func endOfLog(content []byte) (end int) {
	for {
		frame := binary.LittleEndian.Uint64(content[end:])
		if frame == 0 {
			return end
		}
		end += 8 + int(uint32(frame)+7)&^7
	}
}

func TestDamage(t *testing.T) {
	t.Parallel()
	original := usedFolder(t)
	page := os.Getpagesize()

	for name, damage := range map[string]func(s sample) (named string){
		"no etcd": func(s sample) string { return s.remove(s.first("etcd")) },
		"empty etcd": func(s sample) string {
			return filepath.Dir(s.remove(s.first("etcd/member")))
		},
		"no log":           func(s sample) string { return s.remove(s.first("etcd/member/wal")) },
		"no log files":     func(s sample) string { return filepath.Dir(s.remove(s.all(logs)...)) },
		"no last log file": func(s sample) string { return filepath.Dir(s.remove(s.last(logs))) },
		"cut first log":    func(s sample) string { return s.cut(s.first(logs), 1<<20) },
		"cut last log":     func(s sample) string { return s.cut(s.last(logs), 4096) },
		"empty last log":   func(s sample) string { return s.cut(s.last(logs), 0) },
		"changed log": func(s sample) string {
			return s.edit(s.first(logs), func(content []byte) { content[1<<20] ^= 1 })
		},
		"no database":    func(s sample) string { return s.remove(s.first(database)) },
		"empty database": func(s sample) string { return s.cut(s.first(database), 0) },
		"cut database":   func(s sample) string { return s.cut(s.first(database), 1<<20) },
		"database without its header": func(s sample) string {
			return s.edit(s.first(database), func(content []byte) { clear(content[:2*page]) })
		},
		"database with only its header": func(s sample) string {
			return s.edit(s.first(database), func(content []byte) { clear(content[2*page:]) })
		},
		"pages that overlap": func(s sample) string {
			return s.edit(s.first(database), func(content []byte) {
				for id := 2; id < len(content)/page; id++ {
					if header := content[id*page:]; binary.NativeEndian.Uint64(header) == uint64(id) {
						const overflow = 12
						header[overflow]++
					}
				}
			})
		},
		"hole in an object": func(s sample) string {
			return s.edit(s.first(database), func(content []byte) {
				copy(content, bytes.ReplaceAll(content, []byte(lastWords), make([]byte, len(lastWords))))
			})
		},
		"cut snapshot": func(s sample) string { return s.cut(s.last(snaps), 100) },
		"no snapshot, and the log before it is gone": func(s sample) string {
			s.remove(s.first(logs))
			return filepath.Dir(filepath.Dir(s.remove(s.all(snaps)...)))
		},
		"cut database that is to be scrubbed": func(s sample) string {
			must(s.T, apiserver.RequestScrub(s.dir))
			return s.cut(s.first(database), 1<<20)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSample(t, original)
			named := damage(s)
			before := contents(t, s.dir)
			err := refusal(t, s.dir)
			if !strings.Contains(err.Error(), named) || !strings.Contains(err.Error(), "copy") {
				t.Errorf("got %q, want %s and the way back in it", err, named)
			}
			if !maps.Equal(before, contents(t, s.dir)) {
				t.Error("the folder was changed")
			}
		})
	}

	t.Run("the advice for a damaged log is good", func(t *testing.T) {
		s := newSample(t, original)
		s.cut(s.last(logs), 4096)
		renamed := filepath.Join(s.dir, "etcd.rebuild")
		if err := refusal(t, s.dir); !strings.Contains(err.Error(), renamed) {
			t.Fatalf("got %q, want %s in it", err, renamed)
		}
		must(t, os.Rename(s.first("etcd"), renamed))
		before := contents(t, renamed)
		s.expectWhole()
		must(t, os.Rename(s.first("etcd.damaged-*"), renamed))
		if !maps.Equal(before, contents(t, renamed)) {
			t.Error("the damaged files were changed")
		}
	})
	t.Run("the advice for a damaged snapshot is good", func(t *testing.T) {
		s := newSample(t, original)
		path := s.cut(s.last(snaps), 100)
		if err := refusal(t, s.dir); !strings.Contains(err.Error(), "delete the damaged file") {
			t.Fatalf("got %q, want the advice to delete it", err)
		}
		s.remove(path)
		s.expectWhole()
	})

	// A crash leaves these, and they lose nothing that was acknowledged.
	for name, crash := range map[string]func(s sample){
		"torn last write": func(s sample) {
			s.edit(s.last(logs), func(content []byte) {
				tail := content[endOfLog(content):]
				binary.LittleEndian.PutUint64(tail, 4096)
				copy(tail[8:], bytes.Repeat([]byte("torn"), 200))
			})
		},
		"last write past the end of the file": func(s sample) {
			var end int
			path := s.edit(s.last(logs), func(content []byte) {
				end = endOfLog(content)
				binary.LittleEndian.PutUint64(content[end:], 4096)
			})
			s.cut(path, int64(end+100))
		},
		"torn snapshot that the log does not know yet": func(s sample) {
			path := filepath.Join(s.dir, "etcd/member/snap/00000000000000ff-000000000000ffff.snap")
			must(s.T, os.WriteFile(path, []byte("torn"), 0o600))
		},
		"snapshot that never reached its folder": func(s sample) { s.remove(s.last(snaps)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSample(t, original)
			crash(s)
			s.expectWhole()
		})
	}
}

func TestAFirstStartThatWasKilledIsNoDamage(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(dir, "etcd.new/member/snap"), 0o700))
	for _, name := range []string{"apiserver.lock", "ingot.log", "timeline.jsonl", "etcd.new/member/snap/db"} {
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := apiserver.Start(ctx, apiserver.Options{Dir: dir, Log: zap.NewNop()}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want the cancellation", err)
	}
	create(t, connect(t, start(t, apiserver.Options{Dir: dir}).RESTConfig()), secret("first"))
}
