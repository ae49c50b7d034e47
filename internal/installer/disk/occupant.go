package disk

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// Occupant is what a disk holds that must not be erased without consent.
type Occupant struct {
	// Install is the install by Ingot that the disk holds, if it shows one.
	Install InstallID
	// Node names the file that shows a Kubernetes node. It is not looked for on a disk that has an id.
	Node string
	// Unfinished is the install that wrote the disk and was cut short. The disk may have booted since.
	Unfinished InstallID
}

// Matters tells whether the disk holds an install or a node.
func (o Occupant) Matters() bool { return !o.Install.IsZero() || o.Node != "" }

// String describes an Occupant that matters.
func (o Occupant) String() string {
	if o.Node != "" {
		return fmt.Sprintf("a Kubernetes node (it has %s)", o.Node)
	}
	return "an install by Ingot"
}

// Examine finds out what the disk at path holds, and changes no byte of it. An error means that it cannot tell.
func Examine(path string) (Occupant, error) {
	id, err := ReadInstallID(path)
	if err != nil || id.IsFinished() {
		return Occupant{Install: id}, err
	}
	found, err := examineFiles(path)
	found.Unfinished = id
	return found, err
}

func examineFiles(path string) (Occupant, error) {
	device, err := os.Open(path)
	if err != nil {
		return Occupant{}, err
	}
	defer device.Close()
	volumes, doubt := volumesOf(device)
	var found Occupant
	for _, v := range volumes {
		err := v.peek(device, func(root fs.FS, dirty bool) error {
			one, err := occupantOf(root, dirty)
			found = Occupant{Install: cmp.Or(found.Install, one.Install), Node: cmp.Or(found.Node, one.Node)}
			return err
		})
		if err != nil && doubt == nil {
			doubt = fmt.Errorf("%s: %w", v.name, err)
		}
	}
	if found.Matters() {
		return found, nil
	}
	return found, doubt
}

// The patterns below are for path.Match. A filesystem may be mounted anywhere on the way to a node's files.
var (
	// roots are where an OS has its root in a filesystem: at the top, in a Btrfs subvolume, or under OSTree.
	roots = []string{".", "@", "root", "@rootfs", "ostree/deploy/*"}
	// stateFolders are where /var/lib may be below one of those.
	stateFolders = []string{"var/lib", "lib", ".", "@var/lib", "var/snap/*/common/var/lib", "snap/*/common/var/lib"}

	// Only a node that has run has these. An image has the programs, and may have their empty folders.
	nodeFiles = []string{
		"etc/kubernetes/kubelet.conf", "etc/kubernetes/admin.conf", "etc/rancher/node/password",
		// These are for a filesystem that is the kubelet's, etcd's or Rancher's alone.
		"cpu_manager_state", "pki/kubelet*", "member/wal", "k3s/server/db", "rke2/server/db", "*/agent/kubelet.kubeconfig",
	}
	nodeState = []string{
		"kubelet/pki/*", "kubelet/pods/*", "kubelet/cpu_manager_state", "kubelet/config.yaml", "etcd/member",
		"rancher/*/agent/*kubelet*", "rancher/*/server/db", "rancher/*/server/token", "k0s/kubelet.conf", "k0s/pki/*",
	}
	nodePrograms = []string{
		"usr/bin/kubelet", "usr/local/bin/kubelet", "opt/bin/kubelet",
		"usr/local/bin/k3s", "usr/local/bin/k0s", "usr/bin/rke2", "usr/local/bin/rke2",
	}
)

// The files by which a root shows which install it was, when the disk has lost its id.
const (
	seedFile      = "var/lib/cloud/seed/nocloud/meta-data"
	seedSettings  = "etc/cloud/cloud.cfg.d/zz-ingot.cfg"
	bootedFolders = "var/lib/cloud/instances"
	maxSeedSize   = 64 << 10
)

// occupantOf judges one filesystem. A dirty one has changes in its journal, which cannot be seen.
func occupantOf(files fs.FS, dirty bool) (Occupant, error) {
	s := &search{files: files, listings: map[string][]fs.DirEntry{}}
	found := Occupant{Node: cmp.Or(s.first(roots, nodeFiles), s.first(roots, stateFolders, nodeState))}
	if found.Node == "" && dirty {
		if program := s.first(roots, nodePrograms); program != "" {
			found.Node = program + ", and was not shut down"
		}
	}
	if workflow := s.seededBy(); workflow != "" {
		hasBooted := slices.ContainsFunc(s.list(bootedFolders), func(e fs.DirEntry) bool { return e.Name() == workflow })
		if found.Node != "" || hasBooted && s.first([]string{seedSettings}) != "" {
			found.Install = installID(workflow)
		}
	}
	return found, s.fault
}

// search finds files by patterns. Unlike fs.Glob it follows no link, and does not take a failed read for no match.
type search struct {
	files    fs.FS
	listings map[string][]fs.DirEntry
	fault    error
}

// first returns the path of a file that matches one pattern of each list, joined in order, or "".
func (s *search) first(lists ...[]string) string {
	paths := []string{"."}
	for _, patterns := range lists {
		var matches []string
		for _, dir := range paths {
			for _, pattern := range patterns {
				matches = append(matches, s.match(dir, pattern)...)
			}
		}
		paths = matches
	}
	if len(paths) == 0 {
		return ""
	}
	return clean([]byte("/" + paths[0]))
}

func (s *search) match(dir, pattern string) (matches []string) {
	if pattern == "." || pattern == "" {
		return []string{dir}
	}
	part, rest, _ := strings.Cut(pattern, "/")
	for _, entry := range s.list(dir) {
		if matched, _ := path.Match(part, entry.Name()); matched {
			matches = append(matches, s.match(path.Join(dir, entry.Name()), rest)...)
		}
	}
	return matches
}

// list returns nothing for a path that is not a folder, or is reached through a link.
func (s *search) list(dir string) []fs.DirEntry {
	if entries, seen := s.listings[dir]; seen {
		return entries
	}
	isIt := func(e fs.DirEntry) bool { return e.IsDir() && e.Name() == path.Base(dir) }
	if dir != "." && !slices.ContainsFunc(s.list(path.Dir(dir)), isIt) {
		return nil
	}
	entries, err := fs.ReadDir(s.files, dir)
	s.listings[dir], s.fault = entries, cmp.Or(s.fault, err)
	return entries
}

// seededBy returns the instance id in the root's seed, which Ingot sets to the Workflow's UID, or "".
func (s *search) seededBy() string {
	isIt := func(e fs.DirEntry) bool { return e.Type().IsRegular() && e.Name() == path.Base(seedFile) }
	if !slices.ContainsFunc(s.list(path.Dir(seedFile)), isIt) {
		return ""
	}
	file, err := s.files.Open(seedFile)
	if err != nil {
		s.fault = errors.Join(s.fault, err)
		return ""
	}
	defer file.Close()
	var seed struct {
		InstanceID string `json:"instance-id"`
	}
	_ = json.NewDecoder(io.LimitReader(file, maxSeedSize)).Decode(&seed) // A seed that is not JSON is not Ingot's.
	return seed.InstanceID
}
