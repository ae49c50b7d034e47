package lab

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"unicode/utf16"

	"github.com/ingot/ingot/internal/base/arch"
)

// GUIDs as they lie in memory.
const (
	authenticatedStoreGUID = "\x78\x2c\xf3\xaa\x7b\x94\x9a\x43\xa1\x80\x2e\x14\x4e\xc3\x77\x92"
	globalVariableGUID     = "\x61\xdf\xe4\x8b\xca\x93\xd2\x11\xaa\x0d\x00\xe0\x98\x03\x2b\x8c"
	vlanConfigGUID         = "\x68\xd7\x23\x9e\xf3\xd2\x66\x43\x9f\xc3\x3a\x7a\xba\x86\x43\x74"
)

const (
	erasedFlash     = 0xff
	storeHeaderSize = 28
	variableStart   = 0x55aa
	variableAdded   = 0x3f
	variableDeleted = 0x3c
	stateOffset     = 2
	// bootAttributes is non-volatile, with access at boot and at run time.
	bootAttributes = 7
	optionActive   = 1
	// netbootEntry is above the numbers that OVMF's templates use.
	netbootEntry = 0x100
)

// variableHeader is EDK II's AUTHENTICATED_VARIABLE_HEADER.
type variableHeader struct {
	Start      uint16
	State      uint8
	_          uint8
	Attributes uint32
	_          [28]byte // for signed variables
	NameSize   uint32
	DataSize   uint32
	Vendor     [16]byte
}

// uefiFiles is a build of EDK II, with the Debian package that has it.
type uefiFiles struct{ code, variables, pkg string }

func uefiFilesOf(m Machine) uefiFiles {
	switch {
	case m.Arch == arch.ARM64 && m.SecureBoot:
		return uefiFiles{"/usr/share/AAVMF/AAVMF_CODE.ms.fd", "/usr/share/AAVMF/AAVMF_VARS.ms.fd", "qemu-efi-aarch64"}
	case m.Arch == arch.ARM64:
		// AAVMF_VARS.fd is blank, with no store to which a variable could be added.
		return uefiFiles{"/usr/share/AAVMF/AAVMF_CODE.fd", "/usr/share/AAVMF/AAVMF_VARS.ms.fd", "qemu-efi-aarch64"}
	case m.SecureBoot:
		return uefiFiles{"/usr/share/OVMF/OVMF_CODE_4M.secboot.fd", "/usr/share/OVMF/OVMF_VARS_4M.ms.fd", "ovmf"}
	}
	return uefiFiles{"/usr/share/OVMF/OVMF_CODE_4M.fd", "/usr/share/OVMF/OVMF_VARS_4M.fd", "ovmf"}
}

// writeVariables gives m a fresh variable store whose boot order is one way of
// netbooting. OVMF adds the disks after it, and its other ways after them.
//
// QEMU's bootindex can only name the NIC as a whole. That puts HTTP boot over
// IPv4 and IPv6 ahead of the disk too, and no fw_cfg switch turns those off.
func writeVariables(path string, m Machine) error {
	template := uefiFilesOf(m).variables
	flash, err := os.ReadFile(template)
	if err != nil {
		return err
	}
	store, err := storeIn(flash)
	if err != nil {
		return fmt.Errorf("%s: %w", template, err)
	}
	if !m.SecureBoot {
		// The template may have Secure Boot's keys.
		copy(store, bytes.Repeat([]byte{erasedFlash}, len(store)))
	}
	if !m.DiskOnly {
		err := errors.Join(
			setVariable(store, globalVariableGUID, fmt.Sprintf("Boot%04X", netbootEntry), netbootOption(m)),
			setVariable(store, globalVariableGUID, "BootOrder", binary.LittleEndian.AppendUint16(nil, netbootEntry)))
		if m.VLAN != 0 {
			// What the firmware's setup stores when a user gives the NIC a tag.
			err = errors.Join(err, setVariable(store, vlanConfigGUID, fmt.Sprintf("%X", []byte(m.MAC)), vlanID(m)))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", template, err)
		}
	}
	return os.WriteFile(path, flash, 0o600)
}

// storeIn returns the part of flash that holds the variables.
func storeIn(flash []byte) ([]byte, error) {
	start := bytes.Index(flash, []byte(authenticatedStoreGUID))
	if start < 0 || len(flash) < start+storeHeaderSize {
		return nil, errors.New("it holds no UEFI variable store")
	}
	size := int(binary.LittleEndian.Uint32(flash[start+len(authenticatedStoreGUID):]))
	return flash[start+storeHeaderSize : max(start+storeHeaderSize, min(start+size, len(flash)))], nil
}

// setVariable appends a variable to store, and marks its earlier values deleted.
func setVariable(store []byte, guid, name string, value []byte) error {
	free, wideName, vendor := store, ucs2(name), [16]byte([]byte(guid))
	for {
		var header variableHeader
		n, err := binary.Decode(free, binary.LittleEndian, &header)
		if err != nil || header.Start != variableStart {
			break
		}
		if header.Vendor == vendor && bytes.HasPrefix(free[n:], wideName) {
			free[stateOffset] &= variableDeleted
		}
		aligned := (n + int(header.NameSize) + int(header.DataSize) + 3) &^ 3
		free = free[min(aligned, len(free)):]
	}
	n, err := binary.Encode(free, binary.LittleEndian, variableHeader{
		Start: variableStart, State: variableAdded, Attributes: bootAttributes,
		NameSize: uint32(len(wideName)), DataSize: uint32(len(value)), Vendor: vendor,
	})
	if body := slices.Concat(wideName, value); err != nil || copy(free[n:], body) < len(body) {
		return errors.New("its UEFI variable store is full")
	}
	return nil
}

// netbootOption returns an EFI_LOAD_OPTION for m's NIC.
func netbootOption(m Machine) []byte {
	const ethernet = 1
	var (
		pciRoot = pathNode(2, 1, []byte{0xd0, 0x41, 0x03, 0x0a, 0, 0, 0, 0}) // PNP0A03
		pci     = pathNode(1, 1, []byte{0, nicSlot})
		mac     = pathNode(3, 11, slices.Concat(m.MAC, make([]byte, 32-macLength), []byte{ethernet}))
		dhcpv4  = pathNode(3, 12, make([]byte, 23))
		anyURI  = pathNode(3, 24, nil)
		end     = pathNode(0x7f, 0xff, nil)
	)
	var client []byte
	switch m.Firmware {
	case UEFIWithIPXE:
		// iPXE offers its loader on the NIC itself.
	case UEFIHTTP:
		client = slices.Concat(dhcpv4, anyURI)
	default:
		client = dhcpv4
	}
	if m.VLAN != 0 {
		client = append(pathNode(3, 20, vlanID(m)), client...)
	}
	path := slices.Concat(pciRoot, pci, mac, client, end)
	option := binary.LittleEndian.AppendUint32(nil, optionActive)
	option = binary.LittleEndian.AppendUint16(option, uint16(len(path)))
	return slices.Concat(option, ucs2("Network"), path)
}

func vlanID(m Machine) []byte { return binary.LittleEndian.AppendUint16(nil, uint16(m.VLAN)) }

// pathNode returns one node of a UEFI device path.
func pathNode(kind, subtype byte, data []byte) []byte {
	return append(binary.LittleEndian.AppendUint16([]byte{kind, subtype}, uint16(4+len(data))), data...)
}

func ucs2(text string) []byte {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text + "\x00")) {
		encoded = binary.LittleEndian.AppendUint16(encoded, unit)
	}
	return encoded
}
