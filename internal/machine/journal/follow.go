package journal

import (
	"context"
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
				offsets[name], _ = readFrom(path, offsets[name], visit) // The next round tries again.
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
