package journal

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const followPause = 200 * time.Millisecond

// Follow calls visit with each entry that the holder of stateDir adds from now on. It goes on in the background until ctx ends.
func Follow(ctx context.Context, stateDir string, visit func(Entry)) {
	path := filepath.Join(stateDir, FileName)
	var offset int64
	if info, err := os.Stat(path); err == nil {
		offset = info.Size()
	}
	go wait.UntilWithContext(ctx, func(context.Context) {
		offset, _ = readFrom(path, offset, visit) // The next round tries again.
	}, followPause)
}
