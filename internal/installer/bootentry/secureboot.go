package bootentry

import (
	"bytes"
	"crypto/x509"
	"debug/pe"
	"encoding/binary"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/u-root/u-root/pkg/efivarfs"

	"github.com/ingot/ingot/internal/base/arch"
)

// SecureBoot is what a machine's firmware demands of a loader.
type SecureBoot struct {
	On bool `json:"on,omitempty"`
	// Authorities are the subjects of the certificates that it trusts, in DER.
	Authorities [][]byte `json:"authorities,omitempty"`
}

// ReadSecureBoot takes firmware whose variables cannot be read to have it off.
func ReadSecureBoot() (s SecureBoot) {
	if !UnderUEFI() {
		return s
	}
	_ = withVariables(func(variables efivarfs.EFIVar) error {
		_, state, _ := variables.Get(global("SecureBoot"))
		if s.On = bytes.Equal(state, []byte{1}); s.On {
			_, db, _ := variables.Get(efivarfs.VariableDescriptor{Name: "db", GUID: uuid.MustParse("d719b2cb-3d3a-4596-a3bc-dad00e67656f")})
			s.Authorities = authoritiesIn(db)
		}
		return nil
	})
	return s
}

// authoritiesIn reads a series of EFI_SIGNATURE_LIST, and passes over what is no certificate.
func authoritiesIn(db []byte) (subjects [][]byte) {
	const ownerSize = 16
	for {
		var list struct {
			Kind                        [16]byte
			Size, HeaderSize, EntrySize uint32
		}
		n, err := binary.Decode(db, binary.LittleEndian, &list)
		start := int64(n) + int64(list.HeaderSize)
		if err != nil || int64(list.Size) > int64(len(db)) || start > int64(list.Size) || list.EntrySize <= ownerSize {
			return subjects
		}
		for entry := range slices.Chunk(db[start:list.Size], int(list.EntrySize)) {
			if certificate, err := x509.ParseCertificate(entry[min(ownerSize, len(entry)):]); err == nil {
				subjects = append(subjects, certificate.RawSubject)
			}
		}
		db = db[list.Size:]
	}
}

// Check returns why the firmware is sure to refuse the loader in an EFI system partition. It looks
// at who has signed that, and leaves the signature itself to the firmware.
func (s SecureBoot) Check(esp fs.FS, a arch.Arch) error {
	const fix = "use an image with a signed shim, as `ingot image build` and Ubuntu make them, or turn Secure Boot off in the firmware's setup"
	loader, err := findLoader(esp, a)
	if !s.On || err != nil {
		return nil //nolint:nilerr // A later action may add a loader.
	}
	program, err := fs.ReadFile(esp, strings.ReplaceAll(loader[1:], `\`, "/"))
	if err != nil {
		return nil //nolint:nilerr // What cannot be read is not held against an image.
	}
	signatures := signaturesOf(program)
	isNamed := func(subject []byte) bool { return bytes.Contains(signatures, subject) }
	switch {
	case len(signatures) == 0:
		return fmt.Errorf("the machine has Secure Boot on, and the image's loader %s is not signed: %s", loader, fix)
	case len(s.Authorities) > 0 && !slices.ContainsFunc(s.Authorities, isNamed):
		return fmt.Errorf("the machine has Secure Boot on, and trusts nobody who has signed the image's loader %s: %s", loader, fix)
	}
	return nil
}

// signaturesOf returns the certificate table of a UEFI program.
func signaturesOf(program []byte) []byte {
	file, err := pe.NewFile(bytes.NewReader(program))
	if err != nil {
		return nil
	}
	header, is64Bit := file.OptionalHeader.(*pe.OptionalHeader64)
	if !is64Bit {
		return nil
	}
	// Of all the directories, this one alone has its place in the file where the others have an address.
	table := header.DataDirectory[pe.IMAGE_DIRECTORY_ENTRY_SECURITY]
	rest := program[min(int(table.VirtualAddress), len(program)):]
	return rest[:min(int(table.Size), len(rest))]
}
