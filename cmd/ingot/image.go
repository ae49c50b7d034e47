package main

import "github.com/spf13/cobra"

func newImageCommand() *cobra.Command {
	return newGroup("image", "Build, pack and write node images",
		newImageBuildCommand(), newImagePackCommand(), newImageWriteCommand())
}
