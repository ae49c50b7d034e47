// Package base builds the part of HookOS that comes from Debian, which is all of
// it but the agent.
package base

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/u-root/u-root/pkg/cpio"

	"github.com/ingot/ingot/hookos/internal/kmod"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image/debian"
)

// Kernel returns the name of the kernel's file.
func Kernel(a arch.Arch) string { return "vmlinuz-" + a.Kernel() }

// Initramfs returns the name of the archive of modules and firmware. Another
// archive may be appended to it.
func Initramfs(a arch.Arch) string { return "initramfs-" + a.Kernel() }

// Modules returns the name of the kmod.Bundle, which has the modules that the initramfs leaves out.
func Modules(a arch.Arch) string { return "modules-" + a.Kernel() }

// format changes when this package makes something else of the same packages.
const format = 3

// sources maps each file that is copied as it is to its place in Debian. Every
// architecture has all of iPXE, so a machine gets its own before its HookOS is built.
func sources(a arch.Arch) map[string]string {
	files := map[string]string{
		Kernel(a):        "boot/vmlinuz-*",
		"undionly.kpxe":  "usr/lib/ipxe/undionly.kpxe",
		"ipxe.efi":       "usr/lib/ipxe/ipxe-amd64.efi",
		"snponly.efi":    "usr/lib/ipxe/snponly.efi",
		"ipxe-arm64.efi": "usr/lib/ipxe/ipxe-arm64.efi",
	}
	for program, folder := range map[string]string{"shim": "shim", "grubnet": "grub/*-efi-signed", "gcd": "grub/*-efi-signed"} {
		name := program + a.UEFI() + ".efi"
		files[name] = path.Join("usr/lib", folder, name+".signed")
	}
	if a == arch.AMD64 {
		files["isolinux.bin"] = "usr/lib/ISOLINUX/isolinux.bin"
		files["isohdpfx.bin"] = "usr/lib/ISOLINUX/isohdpfx.bin"
		files["ldlinux.c32"] = "usr/lib/syslinux/modules/bios/ldlinux.c32"
	}
	return files
}

// Files returns the names of the files that Assemble writes.
func Files(a arch.Arch) []string {
	return append(slices.Sorted(maps.Keys(sources(a))), Initramfs(a), Modules(a), licences(a))
}

// Recipe describes all that decides the result, apart from Debian's updates.
func Recipe(a arch.Arch) string {
	return fmt.Sprintln(format, debian.Suite, packages(a), sources(a), serverModules(a), rareModules(), extraModules(a))
}

// Assemble writes Files into dir from tree, where Fetch has unpacked Debian.
func Assemble(ctx context.Context, a arch.Arch, tree fs.FS, dir string) error {
	for name, pattern := range sources(a) {
		source, err := only(tree, pattern)
		if err != nil {
			return err
		}
		content, err := fs.ReadFile(tree, source)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
			return err
		}
	}
	if err := writeLicences(a, tree, dir); err != nil {
		return err
	}
	records, bundle, err := driverRecords(ctx, a, tree)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, Modules(a)), bundle, 0o644); err != nil {
		return err
	}
	archive, err := os.Create(filepath.Join(dir, Initramfs(a)))
	if err != nil {
		return err
	}
	// The archive is not compressed as a whole. Its files are, so the kernel only
	// has to copy them, and they stay small in the machine's memory.
	writer := cpio.Newc.Writer(archive)
	return errors.Join(cpio.WriteRecordsAndDirs(writer, records), cpio.WriteTrailer(writer), archive.Close())
}

// driverRecords returns the initramfs's files, and the content of the bundle.
func driverRecords(ctx context.Context, a arch.Arch, tree fs.FS) ([]cpio.Record, []byte, error) {
	moduleDir, moduleErr := onlyDir(tree, "usr/lib/modules/*")
	firmwareDir, firmwareErr := onlyDir(tree, "usr/lib/firmware")
	if err := errors.Join(moduleErr, firmwareErr); err != nil {
		return nil, nil, err
	}
	modules, err := chooseModules(ctx, moduleDir, serverModules(a))
	if err != nil {
		return nil, nil, err
	}
	extras, err := chooseModules(ctx, moduleDir, extraModules(a))
	if err != nil {
		return nil, nil, err
	}
	firmware, err := chooseFirmware(firmwareDir, modules)
	if err != nil {
		return nil, nil, err
	}
	records, err := firmwareRecords(ctx, firmwareDir, firmware)
	if err != nil {
		return nil, nil, err
	}
	files, bundle, err := splitModules(moduleDir, modules, extras)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		records = append(records, fileRecord(path.Join(kmod.Dir, name), files[name]))
	}
	return records, bundle, nil
}

// splitModules returns the files of kmod.Dir by name, and the content of the bundle that has the other modules.
func splitModules(dir fs.FS, modules, extras []kmod.Module) (map[string][]byte, []byte, error) {
	files := kmod.IndexFiles(modules)
	for name, content := range kmod.IndexFiles(extras) {
		files[path.Join(kmod.ExtrasDir, name)] = content
	}
	isCarried := map[string]bool{}
	for _, module := range extras {
		isCarried[module.Path] = false
	}
	for _, module := range modules {
		isCarried[module.Path] = !rareModules().wants(module.Path)
	}
	var bundle kmod.Bundle
	for _, file := range slices.Sorted(maps.Keys(isCarried)) {
		content, err := fs.ReadFile(dir, file)
		if err != nil {
			return nil, nil, err
		}
		if isCarried[file] {
			files[file] = content
		} else {
			bundle.Add(file, content)
		}
	}
	files[kmod.PlacesFile] = bundle.Places
	return files, bundle.Content, nil
}

func fileRecord(name string, content []byte) cpio.Record {
	return cpio.StaticRecord(content, cpio.Info{Name: cpio.Normalize(name), Mode: cpio.S_IFREG | 0o644})
}

func only(tree fs.FS, pattern string) (string, error) {
	matches, err := fs.Glob(tree, pattern)
	if err != nil {
		return "", err
	}
	if len(matches) != 1 {
		return "", fmt.Errorf("the packages of Debian %s hold %d files named /%s, and HookOS needs exactly one",
			debian.Suite, len(matches), pattern)
	}
	return matches[0], nil
}

func onlyDir(tree fs.FS, pattern string) (fs.FS, error) {
	dir, err := only(tree, pattern)
	if err != nil {
		return nil, err
	}
	return fs.Sub(tree, dir)
}
