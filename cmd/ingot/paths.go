package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/ingot/ingot/internal/netboot/bootfiles"
)

// cacheDir is where HookOS and images are kept between runs.
func cacheDir() (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("finding the cache folder: %w", err)
	}
	return filepath.Join(dir, "ingot"), nil
}

// agentPath finds the program that becomes HookOS's first process. An
// installation that has HookOS ready made can do without it.
func agentPath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(self), "ingot-agent")
	if _, err := os.Stat(path); err != nil && (bootfiles.Source{Agent: path}).Installed() == "" {
		return "", fmt.Errorf("ingot-agent must be in the same folder as ingot, as `make build` or `go install` of both cmd/ingot and cmd/ingot-agent leaves it: %w", err)
	}
	return path, nil
}
