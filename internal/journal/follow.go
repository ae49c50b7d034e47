package journal

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"time"
)

const followPause = 200 * time.Millisecond

// Follow calls visit with each entry that another process adds from now on, until ctx ends.
func Follow(ctx context.Context, stateDir string, visit func(Entry)) {
	path := filepath.Join(stateDir, FileName)
	var offset int64
	if info, err := os.Stat(path); err == nil {
		offset = info.Size()
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(followPause):
			offset = readFrom(path, offset, visit)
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
