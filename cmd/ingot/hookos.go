package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/hookos"
)

func newHookOSCommand() *cobra.Command {
	return newGroup("hookos", "Work with HookOS, the in-memory OS that installs machines", newHookOSBuildCommand())
}

func newHookOSBuildCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "build -o DIR",
		Short: "Write HookOS's kernel and initramfs, and the iPXE loaders, to a folder",
		Long: `Write HookOS's kernel and initramfs, and the iPXE loaders, to a folder.

Other commands build HookOS by themselves on first use. This one fills the same
cache, so that they need no internet for it. It needs mmdebstrap, but not root.`,
		Example: "  ingot hookos build -o boot",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if output == "" {
				return usagef("name the folder to write to with -o DIR")
			}
			cache, cacheErr := cacheDir()
			agent, agentErr := agentPath()
			if err := errors.Join(cacheErr, agentErr); err != nil {
				return err
			}
			if err := os.MkdirAll(output, 0o755); err != nil {
				return fmt.Errorf("-o must name a folder that you can write to: %w", err)
			}
			built, err := hookos.Ensure(cmd.Context(), hookos.Options{
				Agent:    agent,
				CacheDir: cache,
				Progress: func(step string) { fmt.Fprintln(cmd.ErrOrStderr(), step) },
			})
			if err != nil {
				return err
			}
			files, err := os.ReadDir(built)
			if err != nil {
				return err
			}
			for _, file := range files {
				dest := filepath.Join(output, file.Name())
				if err := publishBootFile(filepath.Join(built, file.Name()), dest); err != nil {
					return fmt.Errorf("writing %s: %w", dest, err)
				}
				fmt.Fprintln(cmd.OutOrStdout(), dest)
			}
			return nil
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "folder to write to; made if it is missing")
	return cmd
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
