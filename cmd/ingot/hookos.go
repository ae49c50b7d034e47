package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/hookos"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/netboot/bootfiles"
)

func newHookOSCommand() *cobra.Command {
	return newGroup("hookos", "Work with HookOS, the in-memory OS that installs machines", newHookOSBuildCommand())
}

func newHookOSBuildCommand() *cobra.Command {
	var (
		output string
		names  []string
	)
	cmd := &cobra.Command{
		Use:   "build -o DIR",
		Short: "Write HookOS's kernel and initramfs, the iPXE loaders and their licences to a folder",
		Long: `Write HookOS's kernel and initramfs, the iPXE loaders and their licences to a folder.

Other commands build HookOS by themselves on first use. This one fills the same
cache, so that they need no internet for it. It needs mmdebstrap, but not root.
Where Ingot was installed with HookOS, it copies that.`,
		Example: "  ingot hookos build -o boot\n  ingot hookos build --arch amd64,arm64 -o boot",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if output == "" {
				return usagef("name the folder to write to with -o DIR")
			}
			var archs []arch.Arch
			for _, name := range names {
				a, err := arch.Parse(name)
				if err != nil {
					return usagef("--arch: %w", err)
				}
				archs = append(archs, a)
			}
			if cmd.Flags().Changed("arch") && len(archs) == 0 {
				return usagef("--arch names no architecture: write amd64, arm64 or amd64,arm64")
			}
			cache, cacheErr := cacheDir()
			agent, agentErr := agentPath()
			if err := errors.Join(cacheErr, agentErr); err != nil {
				return err
			}
			return writeHookOS(cmd, bootfiles.Source{Agent: agent, CacheDir: cache}, archs, output)
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "folder to write to; made if it is missing")
	cmd.Flags().StringSliceVar(&names, "arch", nil, "the machines' `ARCHITECTURES`: amd64, arm64 or amd64,arm64 (default: amd64 and this host's)")
	return cmd
}

func writeHookOS(cmd *cobra.Command, source bootfiles.Source, archs []arch.Arch, output string) error {
	say := func(step string) { fmt.Fprintln(cmd.ErrOrStderr(), step) }
	if archs == nil {
		var lacking []arch.Arch
		archs, lacking = source.Plan(slices.Compact([]arch.Arch{arch.AMD64, arch.Host}))
		for _, a := range lacking {
			say(fmt.Sprintf("warning: leaving out %s: %v", a.Name(), source.Check(a)))
		}
	}
	folders := map[string]string{}
	for _, a := range archs {
		built, err := source.Export(cmd.Context(), a, say)
		if err != nil {
			return err
		}
		for _, name := range hookos.Files(a) {
			folders[name] = built
		}
	}
	if err := os.MkdirAll(output, 0o755); err != nil {
		return fmt.Errorf("-o must name a folder that you can write to: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(folders)) {
		dest := filepath.Join(output, name)
		if err := publishBootFile(filepath.Join(folders[name], name), dest); err != nil {
			return fmt.Errorf("writing %s: %w", dest, err)
		}
		fmt.Fprintln(cmd.OutOrStdout(), dest)
	}
	return nil
}

// publishBootFile replaces dest in one step, since a web server may be handing it out.
func publishBootFile(source, dest string) error {
	content, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(dest), ".ingot-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Chmod(0o644), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), dest)
}
