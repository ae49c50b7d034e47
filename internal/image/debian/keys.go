package debian

import (
	_ "embed" // For the keys.
	"errors"
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// archiveKeys sign Suite, its updates and its security fixes. They are the three
// files debian-archive-trixie-*.gpg of Debian's package debian-archive-keyring.
// A host that is older than Suite, such as Ubuntu 22.04, has none of them.
//
//go:embed archive-keys.asc
var archiveKeys string

// keysDescriptor has two digits, because mmdebstrap needs those with one.
const keysDescriptor = 10

// trustOptions have apt take the keys from keysDescriptor, besides those in the host's
// trusted.gpg.d. apt checks every signature as usual. The copies are in the new system's
// /tmp, so that the finished system trusts only what its own packages bring.
func trustOptions() []string {
	return []string{
		fmt.Sprintf(`--setup-hook=install -D -m 644 /dev/fd/%d "$1/tmp/keys/ingot.asc"`, keysDescriptor),
		// A mirror may sign with a key of its own, which the host's owner has put there.
		`--setup-hook=for key in /etc/apt/trusted.gpg.d/*; do if [ -r "$key" ]; then cp "$key" "$1/tmp/keys/"; fi; done`,
		// The path starts at the new system's /etc/apt, unless it begins with a dot or a slash.
		`--aptopt=Dir::Etc::TrustedParts "apt.conf.d/../../../tmp/keys"`,
		// On Ubuntu, mmdebstrap ties each archive to the host's copy of Debian's keyring, however old.
		`--setup-hook=sed -i 's/ \[signed-by=[^]]*\]//' "$1/etc/apt/sources.list"`,
	}
}

// passKeys hands the keys over in memory, where no other user can change them
// and nothing is left to remove.
func passKeys(cmd *exec.Cmd, keys string) error {
	descriptor, err := unix.MemfdCreate("archive-keys", unix.MFD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(descriptor), "archive-keys")
	if _, err := file.WriteString(keys); err != nil {
		return errors.Join(err, file.Close())
	}
	// The first of these becomes descriptor 3.
	cmd.ExtraFiles = append(make([]*os.File, keysDescriptor-3), file)
	return nil
}
