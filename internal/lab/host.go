package lab

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"syscall"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image/debian"
)

const nsenterProgram = "nsenter"

var virtualizationFlag = regexp.MustCompile(`(?m)^flags\s*:.* (vmx|svm)( |$)`)

// Require returns an error that names all that this host lacks to run spec,
// and how to get it.
func Require(spec Spec) error {
	programs := []debian.Program{{Name: nsenterProgram, Package: "util-linux"}}
	for _, m := range spec.withDefaults().Machines {
		programs = append(programs, qemuProgram(m))
		if m.Firmware != BIOS {
			files := uefiFilesOf(m)
			programs = append(programs, debian.Program{Name: files.code, Package: files.pkg}, debian.Program{Name: files.variables, Package: files.pkg})
		}
	}
	return errors.Join(debian.Require(programs...), checkNamespaces())
}

func qemuProgram(m Machine) debian.Program {
	if m.Arch == arch.ARM64 {
		return debian.Program{Name: "qemu-system-aarch64", Package: "qemu-system-arm"}
	}
	return debian.Program{Name: "qemu-system-x86_64", Package: "qemu-system-x86"}
}

// KVMWorks reports whether machines of the host's own architecture run on its
// CPU and not in emulation. Some virtual x86 hosts have a /dev/kvm that opens
// although guests hang on it; their CPU shows no virtualization flag.
func KVMWorks() bool {
	cpus, err := os.ReadFile("/proc/cpuinfo")
	return err == nil && (arch.Host == arch.ARM64 || virtualizationFlag.Match(cpus)) && canOpen("/dev/kvm")
}

// Emulates reports whether machines of an architecture run without KVM here.
func Emulates(a arch.Arch) bool { return a != arch.Host || !KVMWorks() }

func canOpen(device string) bool {
	file, err := os.OpenFile(device, os.O_RDWR, 0)
	return err == nil && file.Close() == nil
}

// privileged returns the attributes of a process that may make networks. Root
// does without a user namespace, in which programs could not change their user.
func privileged() *syscall.SysProcAttr {
	if os.Geteuid() == 0 {
		return &syscall.SysProcAttr{}
	}
	return &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
}

// checkNamespaces has a program make a network namespace. Ubuntu lets anyone
// make a user namespace but withholds the capabilities in it, so it takes that
// second step to find out.
func checkNamespaces() error {
	probe := exec.Command("unshare", "--net", "true")
	probe.SysProcAttr = privileged()
	err := probe.Run()
	switch {
	case err == nil:
		return nil
	case errors.Is(err, exec.ErrNotFound):
		return debian.Require(debian.Program{Name: "unshare", Package: "util-linux"})
	case os.Geteuid() == 0:
		return fmt.Errorf("the lab needs a network namespace, and root may not make one here (%w); in a container, grant it CAP_SYS_ADMIN and CAP_NET_ADMIN", err)
	default:
		return fmt.Errorf(`without root the lab needs user namespaces, which this machine forbids (%w); run it with sudo, or allow them:
  on Ubuntu:  sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
  on Debian:  sudo sysctl kernel.unprivileged_userns_clone=1
  elsewhere:  sudo sysctl user.max_user_namespaces=15000`, err)
	}
}
