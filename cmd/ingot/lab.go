package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image/nodeimage"
	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

func newLabCommand() *cobra.Command {
	var dir string
	cmd := newGroup("lab", "Try Ingot on virtual machines, on a network of their own",
		newLabUpCommand(&dir), newLabExecCommand(&dir),
		&cobra.Command{
			Use:   "down",
			Short: "Stop the lab, and delete its machines and its cluster",
			Args:  cobra.NoArgs,
			RunE:  func(*cobra.Command, []string) error { return lab.Down(dir) },
		},
		&cobra.Command{
			Use:    "supervise DIR",
			Short:  "Hold a lab's network and machines; `lab up` starts this",
			Hidden: true,
			Args:   cobra.ExactArgs(1),
			RunE:   func(cmd *cobra.Command, args []string) error { return lab.Supervise(cmd.Context(), args[0]) },
		},
	)
	cmd.PersistentFlags().StringVar(&dir, "dir", "lab", "the lab's `FOLDER`")
	return cmd
}

func newLabUpCommand(dir *string) *cobra.Command {
	var firmware, boot string
	options := labcluster.Options{Arch: arch.Host}
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Netboot blank virtual machines into a Ready cluster",
		Long: `Netboot blank virtual machines into a Ready cluster, with the same "create cluster"
as on real servers. The lab's network has no link to this host's, so it cannot answer
DHCP on your LAN. Run it again to resume, or to start a lab that has stopped.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Dir, options.Firmware, options.Progress = *dir, lab.Firmware(firmware), cmd.ErrOrStderr()
			options.ISOBoot = boot == "iso"
			if !cmd.Flags().Changed("nodes") {
				options.Nodes = options.ControlPlanes
			}
			switch {
			case options.ControlPlanes < 1 || options.ControlPlanes%2 == 0:
				return usagef("--control-planes %d: etcd needs an odd number, such as 1 or 3", options.ControlPlanes)
			case options.Nodes < options.ControlPlanes || options.Nodes > lab.MaxBMCs:
				return usagef("--nodes %d: a lab has from %d to %d machines, its control plane included", options.Nodes, options.ControlPlanes, lab.MaxBMCs)
			case options.Arch == arch.ARM64 && options.Firmware == lab.BIOS:
				return usagef("--firmware bios: arm64 machines have only uefi")
			case options.SecureBoot && options.Firmware == lab.BIOS:
				return usagef("--secure-boot needs --firmware uefi")
			case boot != "pxe" && boot != "iso":
				return usagef("--boot %q is not a way to boot: use pxe or iso", boot)
			case strings.Count(options.KubernetesVersion, ".") > 1:
				return usagef("--kubernetes-version %s: give a minor version, such as 1.33", options.KubernetesVersion)
			case options.Firmware != lab.UEFI && options.Firmware != lab.BIOS:
				return usagef("--firmware %q is not a firmware: use uefi or bios", firmware)
			}
			var selfErr, agentErr, cacheErr error
			options.Ingot, selfErr = os.Executable()
			options.Agent, agentErr = agentPath()
			options.CacheDir, cacheErr = cacheDir()
			if err := errors.Join(selfErr, agentErr, cacheErr); err != nil {
				return err
			}
			kubeconfig, err := labcluster.Up(cmd.Context(), options)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "kubectl --kubeconfig %s get nodes\n", kubeconfig)
			return err
		},
	}
	cmd.Flags().IntVar(&options.Nodes, "nodes", 1, "the number of machines, of which all but the control plane are workers; a higher one grows the lab")
	cmd.Flags().IntVar(&options.ControlPlanes, "control-planes", 1, "the number of control plane nodes")
	cmd.Flags().StringVar(&firmware, "firmware", string(lab.UEFI), "the machines' firmware: uefi or bios")
	cmd.Flags().BoolVar(&options.SecureBoot, "secure-boot", false, "give the machines Secure Boot, with Microsoft's keys")
	cmd.Flags().StringVar(&boot, "boot", "pxe", "how the machines start HookOS: pxe, or iso with no DHCP at all")
	cmd.Flags().StringVar(&options.KubernetesVersion, "kubernetes-version", "",
		"an older minor `VERSION` than "+nodeimage.DefaultVersion+", from which to rehearse an upgrade")
	cmd.Flags().Var(&options.Arch, "arch", "the machines' architecture")
	cmd.Flags().StringVar(&options.Image, "image", "", "a node image `FILE` to install, in place of the one that the lab builds")
	return cmd
}

func newLabExecCommand(dir *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "exec PROGRAM [ARGUMENT...]",
		Short:   "Run a program on the lab's network, in the lab's folder",
		Example: "  ingot lab exec kubectl --kubeconfig lab/state/kubeconfig get workflows",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			l, err := lab.Open(cmd.Context(), *dir)
			if err != nil {
				return fmt.Errorf("%w; `ingot lab up` starts one", err)
			}
			defer l.Close()
			program := l.Command(cmd.Context(), args[0], args[1:]...)
			program.Stdin, program.Stdout, program.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
			if err = program.Run(); errors.As(err, new(*exec.ExitError)) {
				return errReported
			}
			return err
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}
