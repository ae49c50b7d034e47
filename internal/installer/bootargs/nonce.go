package bootargs

import (
	"bytes"
	"errors"
	"strings"

	"github.com/u-root/u-root/pkg/cpio"
)

// NoncePath is where HookOS finds the nonce. It is in an initrd and not in the
// kernel arguments, because firmware and kernel print those on the console.
const NoncePath = "/ingot-nonce"

// NonceInitrd returns an initrd that puts nonce at NoncePath.
func NonceInitrd(nonce string) ([]byte, error) {
	var archive bytes.Buffer
	writer := cpio.Newc.Writer(&archive)
	err := errors.Join(
		writer.WriteRecord(cpio.StaticFile(strings.TrimPrefix(NoncePath, "/"), nonce, 0o400)),
		cpio.WriteTrailer(writer),
	)
	return archive.Bytes(), err
}
