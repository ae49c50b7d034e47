package agent

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"

	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/installer/sshd"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

func (s *step) writeSeed(ctx context.Context) error {
	if s.written == nil {
		return errNoImage
	}
	seed, err := s.client.Seed(ctx)
	if err != nil {
		return err
	}
	return s.written.edit(disk.MountRoot, func(root *os.Root, partition disk.Partition) error {
		s.note(ctx, "the root filesystem is on partition %d", partition.Number)
		if err := plantSeed(root, seed); err != nil {
			return err
		}
		if err := plantReporter(root, s.client.Delegate(seed.FirstBootToken)); err != nil {
			s.note(ctx, "the first boot will not be reported: %v", err)
			return removeReporter(root)
		}
		return nil
	})
}

// onlyNoCloud keeps cloud-init from probing for a cloud's metadata service.
const onlyNoCloud = "datasource_list: [NoCloud]\nmanage_etc_hosts: localhost\n"

// seedsNetwork cancels the image's own network settings, which outrank the seed's.
// With `network: {config: disabled}` among them, the machine would get no address.
const seedsNetwork = "network: null\n"

// nodeSSH keeps an image's own cloud-init settings from turning passwords
// back on, or from leaving all nodes with the image's host keys.
const nodeSSH = "ssh_pwauth: false\nssh_deletekeys: true\n"

func plantSeed(root *os.Root, seed protocol.Seed) error {
	if _, err := root.Stat("etc/cloud/cloud.cfg"); err != nil {
		return fmt.Errorf("the image has no cloud-init, so nothing would start the node; use one from `ingot image build`: %w", err)
	}
	settings := onlyNoCloud
	if setsNetwork(root.FS()) {
		settings += seedsNetwork
	}
	// Cluster API's data makes a node. What the user's own data makes is the user's to decide.
	if bytes.Contains(seed.UserData, []byte(bootstrapComplete)) {
		settings += nodeSSH
		if err := sshd.RefusePasswords(root); err != nil {
			return fmt.Errorf("turning off the passwords of the image's SSH server: %w", err)
		}
	}
	return writePrivately(root, map[string][]byte{
		"var/lib/cloud/seed/nocloud/user-data":      seed.UserData,
		"var/lib/cloud/seed/nocloud/meta-data":      seed.MetaData,
		"var/lib/cloud/seed/nocloud/network-config": seed.NetworkConfig,
		// Of these files the last by name wins, and images bring their own 99-*.
		"etc/cloud/cloud.cfg.d/zz-ingot.cfg": []byte(settings),
	})
}

// networkKey finds the key `network` at the top of a YAML file, in a block or first in braces.
var networkKey = regexp.MustCompile(`(?m)^(\{\s*)?["']?network["']?\s*:`)

// setsNetwork reports whether cloud-init's settings in the image name a network.
// Where they do not, a template may still write its own after the seed.
func setsNetwork(root fs.FS) bool {
	names, _ := fs.Glob(root, "etc/cloud/cloud.cfg.d/*.cfg") // It fails only for a bad pattern.
	return slices.ContainsFunc(append(names, "etc/cloud/cloud.cfg"), func(name string) bool {
		text, err := fs.ReadFile(root, name)
		// A link that cannot be followed from here may lead to anything.
		return err != nil || networkKey.Match(text)
	})
}

func writePrivately(root *os.Root, files map[string][]byte) error {
	for name, content := range files {
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		// A file that the image brought would keep its mode, and the seed holds the cluster's keys.
		if err := root.RemoveAll(name); err != nil {
			return err
		}
		if err := root.WriteFile(name, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
