package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image/nodeimage"
)

func newImageBuildCommand() *cobra.Command {
	options := nodeimage.Options{Arch: arch.AMD64}
	var registries registryFlags
	cmd := &cobra.Command{
		Use:   "build -o FILE",
		Short: "Build a node image: Debian or Ubuntu with Kubernetes",
		Long: `Build a disk image of Debian or Ubuntu with Kubernetes and its control plane
images, for x86-64 servers with BIOS or UEFI, or arm64 ones with UEFI. It needs
mmdebstrap, but no KVM or Docker; for another architecture than this host's it
needs qemu-user-static too. With --layer-only it builds Kubernetes alone, as an
archive that "create cluster --kubernetes-layer" lays on a stock cloud image.

Kubernetes comes from the project's own downloads and registry. Where those
are out of reach, --conda-forge takes it from there, with an older etcd, and
compiles containerd if Go is on the PATH. So does --for-emulation, if
micromamba is on the PATH.`,
		Example: "  ingot image build -o node.img.zst --kubernetes-version " + nodeimage.DefaultVersion,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Registries, err = registries.load(); err != nil {
				return err
			}
			if err := options.Validate(); err != nil {
				return usageError{err}
			}
			start := time.Now()
			options.Progress = func(step string) {
				fmt.Fprintf(cmd.ErrOrStderr(), "%6s  %s\n", time.Since(start).Round(time.Second), step)
			}
			if err := nodeimage.Build(cmd.Context(), options); err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), options.Output)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&options.Output, "output", "o", "", "the `FILE` to write: raw, or compressed if it ends in .zst, .gz, .lz4 or .xz")
	flags.StringVar(&options.KubernetesVersion, "kubernetes-version", nodeimage.DefaultVersion, "a minor `VERSION` for its newest patch, or a complete one")
	flags.StringVar(&options.OS, "os", nodeimage.Debian, "the operating `SYSTEM`: debian or ubuntu")
	flags.Var(&options.Arch, "arch", "the machines' architecture")
	flags.StringArrayVar(&options.Packages, "package", nil, "the `NAME` of one more package to install; may be repeated")
	flags.StringArrayVar(&options.Preload, "preload", nil, "a container `IMAGE` that the nodes are to have without pulling it; may be repeated")
	flags.StringVar(&options.Mirror, "mirror", "", "the `URL` of a mirror of the system's package archive")
	flags.BoolVar(&options.LayerOnly, "layer-only", false, "build only the Kubernetes layer; FILE must end in "+nodeimage.LayerSuffix)
	flags.BoolVar(&options.ForEmulation, "for-emulation", false, "tune for QEMU without KVM; insecure, and not for real servers")
	flags.BoolVar(&options.CondaForge, "conda-forge", false, "take Kubernetes from conda-forge, with an older etcd; needs micromamba")
	registries.addTo(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	return cmd
}
