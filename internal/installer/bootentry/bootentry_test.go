package bootentry

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/u-root/u-root/pkg/efivarfs"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/installer/disk"
)

// firmware is a variable store in memory. A full one takes nothing.
type firmware struct {
	values map[efivarfs.VariableDescriptor][]byte
	full   bool
}

func (f firmware) Get(name efivarfs.VariableDescriptor) (efivarfs.VariableAttributes, []byte, error) {
	return lasting, f.values[name], nil
}

func (f firmware) List() (names []efivarfs.VariableDescriptor, err error) {
	for name := range f.values {
		names = append(names, name)
	}
	return names, nil
}

func (f firmware) Remove(name efivarfs.VariableDescriptor) error {
	delete(f.values, name)
	return nil
}

func (f firmware) Set(name efivarfs.VariableDescriptor, _ efivarfs.VariableAttributes, data []byte) error {
	if f.full {
		return errors.New("no space")
	}
	f.values[name] = data
	return nil
}

var (
	ownOption   = diskOption(disk.ESP{SectorSize: 512}, `\new`)
	sata        = nodeKind{3, 18}.with(make([]byte, 6))
	vendorsOwn  = nodeKind{1, 4}.with(make([]byte, 16))
	someOptions = map[string][]byte{
		"net":      loadOption(optionActive, "NIC 1", macNode.with(make([]byte, 33))),
		"net6":     loadOption(optionActive, "NIC 1", macNode.with(make([]byte, 33)), ipv6Node.with(nil)),
		"vendor":   loadOption(optionActive, "PXE Device 1", vendorsOwn),
		"nameless": loadOption(optionActive, "Slot 3", vendorsOwn),
		"disk":     loadOption(optionActive, "Samsung SSD", sata),
		"os":       loadOption(optionActive, "network appliance", partitionNode.with(make([]byte, 38))),
		"dvd":      loadOption(optionActive, "HL-DT-ST DVD-ROM", sata),
		"usb":      loadOption(optionActive, "Stick", usbNode.with(make([]byte, 2))),
		"off":      loadOption(0, "Samsung SSD", sata),
		"setup":    loadOption(optionActive|0x100, "Setup", vendorsOwn),
		"damaged":  {1},
		"old":      diskOption(disk.ESP{SectorSize: 512}, `\old`),
		"new":      ownOption,
	}
)

// firmwareWith numbers the entries as they come. A star marks the one that booted.
func firmwareWith(order string) firmware {
	f := firmware{values: map[efivarfs.VariableDescriptor][]byte{}}
	for i, name := range strings.Fields(order) {
		number := fromWords([]uint16{uint16(i)})
		f.values[global(entryName(uint16(i)))] = someOptions[strings.TrimPrefix(name, "*")]
		f.values[global("BootOrder")] = append(f.values[global("BootOrder")], number...)
		if name[0] == '*' {
			f.values[global("BootCurrent")] = number
		}
	}
	return f
}

func (f firmware) order() string {
	var names []string
	for _, number := range toWords(f.values[global("BootOrder")]) {
		for name, option := range someOptions {
			if slices.Equal(f.values[global(entryName(number))], option) {
				names = append(names, name)
			}
		}
	}
	return strings.Join(names, " ")
}

func TestTheDiskGoesBehindALeadingNetworkAndAheadOfOtherDisks(t *testing.T) {
	for before, want := range map[string]string{
		"":                            "new",
		"*net net6 disk":              "net new net6 disk",
		"net6 *net os":                "net6 net new os",
		"net vendor usb os":           "net vendor new usb os",
		"*nameless disk":              "nameless new disk",
		"os disk *net":                "new os disk net",
		"disk net":                    "new disk net",
		"*os net":                     "new os net",
		"usb disk":                    "new usb disk",
		"setup off dvd usb *net disk": "setup off dvd usb net new disk",
		"damaged *net":                "damaged net new",
		"*net old disk old":           "net new disk",
		"old *net":                    "new net",
		"os old *net":                 "new os net",
	} {
		f := firmwareWith(before)
		for range 2 {
			if _, err := store(f, ownOption); err != nil || f.order() != want {
				t.Errorf("%q became %q, %v; want %q", before, f.order(), err, want)
			}
		}
		if m, _ := readMenu(f); len(m.options) != len(m.order) {
			t.Errorf("%q: %d entries are left, and %d are in the order", before, len(m.options), len(m.order))
		}
	}
}

func TestAFullStoreIsAnError(t *testing.T) {
	f := firmwareWith("net disk")
	f.full = true
	if _, err := store(f, ownOption); err == nil || !strings.Contains(err.Error(), "Boot0002: no space") {
		t.Errorf("got %v", err)
	}
}

func TestEfibootmgrReadsTheEntry(t *testing.T) {
	const guid = "01234567-89ab-4def-8123-456789abcdef"
	for script, want := range map[string]string{
		"label: gpt\nx15: start=4096, size=8192, type=U, uuid=" + guid + "\n":              "HD(15,GPT," + guid + ",0x1000,0x2000)",
		"label: dos\nlabel-id: 0x1234abcd\n2048,2048,83\nstart=4096, size=8192, type=ef\n": "HD(2,MBR,0x1234abcd,0x1000,0x2000)",
	} {
		image, variables := filepath.Join(t.TempDir(), "disk"), t.TempDir()+"/"
		sfdisk := exec.Command("sh", "-c", `truncate -s 8M "$0" && sfdisk -q --no-tell-kernel "$0"`, image)
		sfdisk.Stdin = strings.NewReader(script)
		if output, err := sfdisk.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		table, err := disk.TableOf(image)
		if err != nil {
			t.Fatal(err)
		}
		esp, _ := table.ESP()
		f := firmwareWith("net disk")
		_, err = store(f, diskOption(esp, `\EFI\ubuntu\shimx64.efi`))
		for name, value := range f.values {
			file := fmt.Sprintf("%s%s-%s", variables, name.Name, name.GUID)
			err = errors.Join(err, os.WriteFile(file, append([]byte{byte(lasting), 0, 0, 0}, value...), 0o644))
		}
		efibootmgr := exec.Command("efibootmgr", "--verbose")
		efibootmgr.Env = append(os.Environ(), "EFIVARFS_PATH="+variables)
		output, runErr := efibootmgr.CombinedOutput()
		for _, part := range []string{"BootOrder: 0000,0002,0001\n", "Boot0002* Ingot\t" + want, `\EFI\ubuntu\shimx64.efi`} {
			if err := errors.Join(err, runErr); err != nil || !strings.Contains(string(output), part) {
				t.Errorf("%q is missing: %v\n%s", part, err, output)
			}
		}
	}
}

func TestTheLoaderIsFoundFromContent(t *testing.T) {
	for files, want := range map[string]string{
		"EFI/BOOT/BOOTX64.EFI EFI/BOOT/grubx64.efi EFI/ubuntu/grubx64.efi EFI/ubuntu/shimx64.efi": `\EFI\ubuntu\shimx64.efi`,
		"EFI/BOOT/BOOTX64.EFI EFI/debian/GRUBX64.EFI":                                             `\EFI\debian\GRUBX64.EFI`,
		"EFI/systemd/systemd-bootx64.efi":                                                         `\EFI\systemd\systemd-bootx64.efi`,
		"efi/boot/bootx64.efi efi/boot/grubx64.efi":                                               `\efi\boot\bootx64.efi`,
		"EFI/BOOT/BOOTAA64.EFI EFI/ubuntu/shimaa64.efi":                                           "",
	} {
		for a, spelling := range map[arch.Arch]*strings.Replacer{
			arch.AMD64: strings.NewReplacer(),
			arch.ARM64: strings.NewReplacer("x64", "aa64", "X64", "AA64", "aa64", "x64", "AA64", "X64"),
		} {
			files, want, esp := spelling.Replace(files), spelling.Replace(want), fstest.MapFS{}
			for file := range strings.FieldsSeq(files) {
				esp[file] = &fstest.MapFile{}
			}
			if got, err := findLoader(esp, a); got != want || errors.Is(err, ErrNotForUEFI) != (want == "") {
				t.Errorf("%s on %s: got %q, %v; want %q", files, a, got, err, want)
			}
		}
	}
}

// Whatever an entry holds, it stays as it is and in the order, unless it is Ingot's.
func keepsTheEntry(t *testing.T, data []byte) {
	f := firmwareWith("net")
	f.values[global("Boot0000")] = data
	name, err := store(f, ownOption)
	order := toWords(f.values[global("BootOrder")])
	if err != nil || parseOption(data).title != ownTitle && (name != "Boot0001" || len(order) != 2 || !slices.Equal(f.values[global("Boot0000")], data)) {
		t.Errorf("beside %q: got %s in the order %v, %v", data, name, order, err)
	}
}

func TestDamagedEntriesAreKept(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		data := slices.Clone(someOptions["net6"])
		data[random.IntN(len(data))] = byte(random.Uint32())
		keepsTheEntry(t, data[:len(data)-random.IntN(2)*random.IntN(len(data))])
	}
}

func FuzzParseOption(f *testing.F) {
	for _, option := range someOptions {
		f.Add(option)
	}
	f.Fuzz(keepsTheEntry)
}

func TestAMirrorHasAnEntryForEachDisk(t *testing.T) {
	f, other := firmwareWith("net"), append(slices.Clone(ownOption), 1)
	for _, options := range [][][]byte{{ownOption}, {ownOption, other}, {other, ownOption}, {ownOption}} {
		_, err := store(f, options...)
		var got [][]byte
		for _, number := range toWords(f.values[global("BootOrder")])[1:] {
			got = append(got, f.values[global(entryName(number))])
		}
		if err != nil || !slices.EqualFunc(got, options, slices.Equal) {
			t.Errorf("got the entries %q, %v; want %q", got, err, options)
		}
	}
}
