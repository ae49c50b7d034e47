// Package arch names the processor architectures that Ingot provisions, in the
// spellings of Go, Debian, the kernel and UEFI.
package arch

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"strings"
)

// Arch is an architecture. Its value is the name that Go, Debian and OCI images
// share. The zero value stands for one that is not known, and all its spellings are empty.
type Arch string

// The architectures that Ingot provisions.
const (
	AMD64 Arch = "amd64"
	ARM64 Arch = "arm64"
)

// Host is the architecture that this program was built for.
const Host = Arch(runtime.GOARCH)

var spellings = map[Arch]struct {
	kernel, prose, uefi string
	elf                 elf.Machine
}{
	AMD64: {"x86_64", "x86-64", "x64", elf.EM_X86_64},
	ARM64: {"aarch64", "arm64", "aa64", elf.EM_AARCH64},
}

// All returns the architectures that Ingot provisions.
func All() []Arch { return []Arch{AMD64, ARM64} }

// Parse accepts amd64, x86_64, x86-64, arm64 and aarch64, in either case.
func Parse(text string) (Arch, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	for _, a := range All() {
		if name == string(a) || name == a.Kernel() || name == a.Name() {
			return a, nil
		}
	}
	return "", fmt.Errorf("%.40q is not an architecture that Ingot knows: write amd64 (or x86_64) or arm64 (or aarch64)", text)
}

// OfProgram reads the start of a Linux program. It returns the zero value for
// any other file, and for an architecture that Ingot does not provision.
func OfProgram(program io.Reader) Arch {
	var header struct {
		Ident         [elf.EI_NIDENT]byte
		Type, Machine uint16
	}
	if binary.Read(program, binary.LittleEndian, &header) != nil || !bytes.HasPrefix(header.Ident[:], []byte(elf.ELFMAG)) {
		return ""
	}
	for _, a := range All() {
		if spellings[a].elf == elf.Machine(header.Machine) {
			return a
		}
	}
	return ""
}

// Kernel is the name that uname prints, and that Hardware and HookOS's files carry: x86_64 or aarch64.
func (a Arch) Kernel() string { return spellings[a].kernel }

// Name is the name for messages: x86-64 or arm64.
func (a Arch) Name() string { return spellings[a].prose }

// UEFI is the ending of the names of UEFI programs, as in shimx64.efi: x64 or aa64.
func (a Arch) UEFI() string { return spellings[a].uefi }

// String is the name in GOARCH, Debian and OCI images: amd64 or arm64.
func (a Arch) String() string { return string(a) }

// Set parses text into a. With String and Type, it makes an *Arch the value of a flag.
func (a *Arch) Set(text string) error {
	parsed, err := Parse(text)
	if err == nil {
		*a = parsed
	}
	return err
}

// Type is what a command's help shows as the flag's value.
func (*Arch) Type() string { return "amd64|arm64" }
