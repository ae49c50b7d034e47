package holders

import (
	"cmp"
	"fmt"
	"io/fs"
	"os/user"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
)

// Process is who holds a socket.
type Process struct {
	// PID is 0, and Program and Args are empty, for a process that we may not see.
	PID     int
	Program string
	Args    []string
	User    string
	// Unit is the systemd service or socket that runs it, if any.
	Unit string
	// UserUnit says that Unit belongs to a user's own systemd.
	UserUnit bool
	// Container is the short id of its container, and Engine what runs that, if any.
	Container, Engine string
}

// String describes the process to the user.
func (p Process) String() string {
	name, facts := p.Program, []string{fmt.Sprintf("pid %d", p.PID)}
	switch {
	case p.PID == 0:
		name, facts = "a process that Ingot may not see", []string{"user " + p.User}
	case p.isIngot():
		name = "another Ingot"
	}
	if p.Unit != "" {
		facts = append(facts, "systemd unit "+p.Unit)
	}
	if p.Container != "" {
		facts = append(facts, p.Engine+" container "+p.Container)
	}
	return fmt.Sprintf("%s (%s)", name, strings.Join(facts, ", "))
}

func (p Process) isIngot() bool { return p.Program == "ingot" || p.Program == "eksctl-anywhere" }

type owner struct {
	process Process
	// inodes are all of its sockets.
	inodes []uint32
}

// socketOwners returns the owner of each socket whose owner we may see.
func socketOwners(sockets []Socket) map[uint32]owner {
	processes, _ := procfs.AllProcs() // Without /proc every holder is a hidden one.
	// A parent wins over the children that inherited its socket, but a service
	// wins over the init that passed it one.
	slices.SortFunc(processes, func(a, b procfs.Proc) int { return cmp.Compare(a.PID, b.PID) })
	owners := map[uint32]owner{}
	for _, process := range processes {
		targets, _ := process.FileDescriptorTargets()
		var inodes []uint32
		for _, target := range targets {
			if number, found := strings.CutPrefix(target, "socket:["); found {
				inode, _ := strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 32)
				inodes = append(inodes, uint32(inode))
			}
		}
		for _, socket := range sockets {
			if owners[socket.inode].process.PID <= 1 && slices.Contains(inodes, socket.inode) {
				owners[socket.inode] = owner{describe(process, socket), inodes}
			}
		}
	}
	return owners
}

// describe tells what it can, since the process may end meanwhile.
func describe(process procfs.Proc, socket Socket) Process {
	p := Process{PID: process.PID, User: userName(socket.uid)}
	p.Program, _ = process.Comm()
	p.Args, _ = process.CmdLine()
	groups, _ := process.Cgroups()
	for _, group := range groups {
		if group.HierarchyID == 0 || slices.Contains(group.Controllers, "name=systemd") {
			p.readCgroup(group.Path)
		}
	}
	// The service that runs us too, such as a terminal or a CI runner, is not the holder's own.
	if self, err := procfs.Self(); err == nil {
		if ours, _ := self.Cgroups(); slices.EqualFunc(ours, groups, func(a, b procfs.Cgroup) bool { return a.Path == b.Path }) {
			p.Unit, p.Container = "", ""
		}
	}
	return p
}

// hiddenProcess tells what the socket itself shows of its owner.
func hiddenProcess(socket Socket) Process {
	p := Process{User: userName(socket.uid)}
	// A cgroup's id is the inode of its folder.
	_ = filepath.WalkDir("/sys/fs/cgroup", func(folder string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && inodeOf(entry) == socket.cgroupID {
			p.readCgroup(folder)
			return fs.SkipAll
		}
		return nil
	})
	return p
}

func inodeOf(entry fs.DirEntry) uint64 {
	if info, err := entry.Info(); err == nil {
		return info.Sys().(*syscall.Stat_t).Ino
	}
	return 1<<64 - 1
}

var containerID = regexp.MustCompile(`[-/]([0-9a-f]{12})[0-9a-f]{52}(\.scope|/|$)`)

func (p *Process) readCgroup(group string) {
	if id := containerID.FindStringSubmatch(group); id != nil {
		p.Container, p.Engine = id[1], "containerd"
		for _, engine := range []struct{ mark, name string }{{"docker", "docker"}, {"libpod", "podman"}, {"kubepods", "Kubernetes"}} {
			if strings.Contains(group, engine.mark) {
				p.Engine = engine.name
			}
		}
		return
	}
	for ; len(group) > 1; group = path.Dir(group) {
		switch unit := path.Base(group); {
		case path.Ext(unit) == ".scope", strings.HasPrefix(unit, "user@"):
			return // A login session, which nobody wants stopped.
		case path.Ext(unit) == ".service", path.Ext(unit) == ".socket":
			p.Unit, p.UserUnit = unit, strings.Contains(group, "/user@")
			return
		}
	}
}

func userName(uid uint32) string {
	if account, err := user.LookupId(fmt.Sprint(uid)); err == nil {
		return account.Username
	}
	return fmt.Sprint(uid)
}
