package drivers

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
)

// firmwareFolders has the drivers that cannot run a card without a file from their folder. ice falls back to one queue.
var firmwareFolders = map[string]string{"bnx2": "bnx2", "bnx2x": "bnx2x", "qede": "qed", "ice": "intel/ice/ddp"}

var (
	// On these buses a device has the same id under every kernel, and no driver binds without listing it.
	stableID = regexp.MustCompile(`^(pci|virtio):`)
	// A bridge works without a driver.
	pciBridge = regexp.MustCompile(`^pci:.*bc06sc`)
)

// Check fails if the OS in root is sure to lack a driver or its firmware. Unlike
// Missing, it finds no fault where an index is absent, or the initramfs may have the driver.
func Check(root fs.FS, needs []Need) error {
	needs = slices.DeleteFunc(slices.Clone(needs), func(n Need) bool {
		return !stableID.MatchString(n.Modalias) || pciBridge.MatchString(n.Modalias)
	})
	if len(needs) == 0 {
		return nil
	}
	kernels := kernelsOf(root)
	if len(kernels) == 0 || slices.ContainsFunc(kernels, kernel.lacksIndex) {
		return nil
	}
	missing := slices.Clone(needs)
	for _, k := range kernels {
		k.trustsIndex = true
		var err error
		if missing, err = k.lacks(missing); err != nil {
			return nil //nolint:nilerr // An index that cannot be read proves nothing.
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the image has no driver for %s (HookOS uses %s for %s), so the machine would not come up: %s",
			missing[0].Purpose, missing[0].Module, missing[0].Modalias, fix("linux-modules-extra"))
	}
	for _, need := range needs {
		folder := firmwareFolders[need.Module]
		if folder != "" && !slices.ContainsFunc(kernels, func(k kernel) bool { return k.mayHaveFirmware(need.Module, folder) }) {
			return fmt.Errorf("the image has no firmware for %s, whose driver %s needs a file in /lib/firmware/%s: %s",
				need.Purpose, need.Module, folder, fix("linux-firmware"))
		}
	}
	return nil
}

func fix(ubuntuPackage string) string {
	return fmt.Sprintf("add it to the image (on Ubuntu, the package %s), or use an image from `ingot image build`", ubuntuPackage)
}

func (k kernel) lacksIndex() bool {
	return slices.ContainsFunc([]string{"modules.alias", "modules.builtin"}, func(name string) bool {
		_, err := fs.Stat(k.root, path.Join(k.dir, name))
		return err != nil
	})
}

// mayHaveFirmware looks where the kernel would. A driver that is built in may have its firmware built in too.
func (k kernel) mayHaveFirmware(module, folder string) bool {
	builtIn := false
	err := k.eachRecord("modules.builtin", "\n", func(file string) { builtIn = builtIn || moduleName(file) == module })
	version := path.Base(k.dir)
	for _, top := range []string{"lib/firmware", "usr/lib/firmware"} {
		for _, place := range []string{".", version, "updates", "updates/" + version} {
			if files, _ := fs.ReadDir(k.root, path.Join(top, place, folder)); len(files) > 0 {
				return true
			}
		}
	}
	return builtIn || err != nil
}
