// Package sshd is what Ingot knows of a node's SSH server: how to keep it from
// taking passwords, and where it has its host keys.
package sshd

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
)

// Paths are relative to the node's root.
const (
	// DropIn sorts before the names that images use, such as 00-vendor.conf, since sshd keeps the first value it reads.
	DropIn     = "etc/ssh/sshd_config.d/0-ingot.conf"
	mainConfig = "etc/ssh/sshd_config"
)

// KeysOnly is the text of DropIn. A Match block wins over every global setting, and over later blocks.
const KeysOnly = "Match all\n" + noPasswords

// The last line is the second under its name before OpenSSH 8.7.
const noPasswords = "PasswordAuthentication no\nKbdInteractiveAuthentication no\nChallengeResponseAuthentication no\n"

var (
	includesDropIns = regexp.MustCompile(`(?im)^\s*Include\s.*sshd_config\.d/\*`)
	passwordSetting = regexp.MustCompile(`(?im)^([ \t]*(Password|KbdInteractive|ChallengeResponse)Authentication)\b.*`)
)

// RefusePasswords sets up the OS in root, which need not have an SSH server yet.
func RefusePasswords(root *os.Root) error {
	if err := root.MkdirAll(path.Dir(DropIn), 0o755); err != nil {
		return err
	}
	if err := root.WriteFile(DropIn, []byte(KeysOnly), 0o644); err != nil {
		return err
	}
	config, err := root.ReadFile(mainConfig)
	if errors.Is(err, fs.ErrNotExist) || includesDropIns.Match(config) {
		return nil
	}
	if err != nil {
		return err
	}
	// This sshd may be too old to know Include.
	return root.WriteFile(mainConfig, []byte(noPasswords+passwordSetting.ReplaceAllString(string(config), "$1 no")), 0o644)
}

// HostKeys returns the public host keys of the OS in root, each as a line of authorized_keys.
func HostKeys(root *os.Root) (keys []string) {
	names, _ := fs.Glob(root.FS(), "etc/ssh/ssh_host_*_key.pub") // Only a bad pattern fails.
	for _, name := range names {
		if text, err := root.ReadFile(name); err == nil {
			keys = append(keys, strings.TrimSpace(string(text)))
		}
	}
	return keys
}
