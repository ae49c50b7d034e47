package guest

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/u-root/u-root/pkg/boot/kexec"
	"github.com/u-root/u-root/pkg/boot/linux"
	"github.com/u-root/u-root/pkg/dt"
)

// loadKernel lays the next kernel out in memory itself, since Debian's kernel
// for arm64 has no kexec_file_load.
func loadKernel(kernel, initrd *os.File, commandLine string) error {
	tree, treeErr := dt.ReadFile("/sys/firmware/fdt")
	memory, memoryErr := kexec.MemoryMapFromIOMem()
	if err := errors.Join(treeErr, memoryErr); err != nil {
		return err
	}
	chosen, found := tree.NodeByName("chosen")
	if !found {
		return errors.New("the device tree has no /chosen")
	}
	// The library looks for RAM anywhere in the device tree, which names none on a
	// machine with ACPI. A new node at the top would turn the next kernel's ACPI off.
	var taken kexec.Ranges
	for _, part := range memory {
		if part.Type != kexec.RangeRAM {
			taken = append(taken, part.Range)
			continue
		}
		chosen.Children = append(chosen.Children, dt.NewNode(fmt.Sprintf("ram@%x", part.Start), dt.WithProperty(
			dt.PropertyString("device_type", "memory"), dt.PropertyRegion("reg", uint64(part.Start), uint64(part.Size)))))
	}
	var flat bytes.Buffer
	if _, err := tree.Write(&flat); err != nil {
		return err
	}
	return linux.KexecLoad(kernel, initrd, commandLine, bytes.NewReader(flat.Bytes()), taken)
}
