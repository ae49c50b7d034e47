package journal

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const followPause = 200 * time.Millisecond

// Follow calls visit with each entry that the holder of stateDir adds from now on, until ctx ends.
func Follow(ctx context.Context, stateDir string, visit func(Entry)) {
	follow(ctx, stateDir, FileName, visit)
}

// FollowSides is Follow for what the other processes add.
func FollowSides(ctx context.Context, stateDir string, visit func(Entry)) {
	follow(ctx, stateDir, sideParts, visit)
}

func follow(ctx context.Context, stateDir, pattern string, visit func(Entry)) {
	offsets := map[string]int64{}
	for first := true; ; first = false {
		names, _ := fs.Glob(os.DirFS(stateDir), pattern) // The patterns are well formed.
		for _, name := range names {
			path := filepath.Join(stateDir, name)
			if !first {
				offsets[name] = readFrom(path, offsets[name], visit)
			} else if info, err := os.Stat(path); err == nil {
				offsets[name] = info.Size()
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(followPause):
		}
	}
}

// readFrom returns where the next whole line will start.
func readFrom(path string, offset int64, visit func(Entry)) int64 {
	file, err := os.Open(path)
	if err != nil {
		return 0
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	if size < offset {
		offset = 0 // A new part has begun.
	}
	lines := bufio.NewReader(io.NewSectionReader(file, offset, size-offset))
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return offset
		}
		offset += int64(len(line))
		if entry := (Entry{}); json.Unmarshal(line, &entry) == nil {
			visit(entry)
		}
	}
}
