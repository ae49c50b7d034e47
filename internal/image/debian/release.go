package debian

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/ingot/ingot/internal/base/arch"
)

// cleanupGrace is how long a cancelled mmdebstrap gets to undo its mounts.
const cleanupGrace = 30 * time.Second

// Release is a release of Debian, or of a system that is packaged like it.
type Release struct {
	// Name is for the user.
	Name       string
	Suite      string
	Components []string
	// Needs is what the host must have to bootstrap it.
	Needs []Program
	// Mirror is the archive's URL. Empty means mmdebstrap's default.
	Mirror string
	// Arch is that of the packages. Empty means amd64.
	Arch arch.Arch

	// keys sign the archive, and are armored. Empty means that the host has them.
	keys string
}

// Stable returns the release that Suite names.
func Stable() Release {
	return Release{Name: "Debian " + Suite, Suite: Suite, Components: Components(), Needs: BootstrapPrograms(), keys: archiveKeys}
}

// Ubuntu returns the release of Ubuntu that Ingot builds from.
func Ubuntu() Release {
	return Release{Name: "Ubuntu 24.04", Suite: "noble", Components: []string{"main", "universe"}, Needs: []Program{
		{Name: "mmdebstrap", Package: "mmdebstrap"},
		{Name: "/usr/share/keyrings/ubuntu-archive-keyring.gpg", Package: "ubuntu-keyring"},
		// Without this list, mmdebstrap takes the suite for one of Debian's.
		{Name: "/usr/share/distro-info/ubuntu.csv", Package: "distro-info-data"},
	}}
}

// CheckMirror refuses what cannot be a Release's Mirror.
func CheckMirror(mirror string) error {
	if mirror == "" {
		return nil
	}
	u, err := url.Parse(mirror)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(mirror, " ?#") {
		// The value is left out, since it may hold a password.
		return errors.New("the mirror must be an http or https URL with no password or query, since it stays in the image")
	}
	return nil
}

// Mmdebstrap returns the command that bootstraps r into target, a folder or a
// tar file.
//
// Unless options name a mode, mmdebstrap picks one: a chroot for root, a user
// namespace for anyone else. In the second case its hooks run under subordinate
// ids, and reach only files that every user can reach.
func (r Release) Mmdebstrap(ctx context.Context, target string, options ...string) *exec.Cmd {
	args := []string{"--architectures=" + cmp.Or(r.Arch, arch.AMD64).String(), "--components=" + strings.Join(r.Components, ",")}
	if r.keys != "" {
		args = append(args, trustOptions()...)
	}
	args = append(args, options...)
	args = append(args, r.Suite, target)
	if r.Mirror != "" {
		args = append(args, r.Mirror)
	}
	cmd := exec.CommandContext(ctx, "mmdebstrap", args...)
	// mmdebstrap leaves it to the terminal to signal its workers, so cancelling
	// has to address them all.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = cleanupGrace
	if r.keys != "" {
		cmd.Err = errors.Join(cmd.Err, passKeys(cmd, r.keys))
	}
	return cmd
}
