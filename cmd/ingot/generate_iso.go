package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/app"
	"github.com/ingot/ingot/internal/app/preflight"
	"github.com/ingot/ingot/internal/netboot/boots"
	"github.com/ingot/ingot/internal/store/state"
)

const usualCSV = "hardware.csv"

func newGenerateISOCommand() *cobra.Command {
	var (
		flags  servingFlags
		output string
	)
	cmd := &cobra.Command{
		Use:   "iso MACHINE -o FILE",
		Short: "Write the ISO that starts a machine's install from a USB stick, with no DHCP",
		Long: `Write the ISO that starts a machine's install from a USB stick, with no DHCP.

It holds the machine's address and this host's, and no secret. Copy it to a stick as it is,
set isoBoot: true in the cluster file, and start the machine from it when "create cluster" asks.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if info, err := os.Stat(output); output == "" || err == nil && !info.Mode().IsRegular() {
				return usagef("give -o the name of a file, such as %s.iso, and then copy that to the stick", args[0])
			}
			s, err := flags.parse()
			if err != nil {
				return err
			}
			path := cmp.Or(s.hardwareCSV, usualCSV)
			rows, findings := app.ReadRows(cmd.Context(), state.Location{}, path)
			if err := showFindings(cmd, findings); err != nil {
				return err
			}
			row, err := rowNamed(rows, args[0], path)
			if err != nil {
				return err
			}
			// An address that is given may be another host's.
			if !s.address.IsValid() {
				plan, findings := preflight.Place(cmd.Context(), preflight.Request{Machines: []hardware.Machine{row}, Interface: s.interfaceName, Mode: boots.ISO})
				s.address = plan.Network.Address
				if err := showFindings(cmd, findings); err != nil {
					return err
				}
			}
			var site app.Site
			if site.Host, err = flags.host(cmd); err != nil {
				return err
			}
			say := func(step string) { fmt.Fprintln(cmd.ErrOrStderr(), step) }
			if err := site.WriteISO(cmd.Context(), row, s.address, output, say); err != nil {
				return err
			}
			say(fmt.Sprintf("Wrote %s. It gives %s the address %s, and has it call Ingot at %s.", output, row.Hostname, row.Address, s.address))
			return nil
		},
	}
	cmd.Flags().StringVarP(&flags.hardwareCSV, "hardware-csv", "z", "", "the list of machines, a CSV `FILE` (default: "+usualCSV+")")
	cmd.Flags().StringVarP(&output, "output", "o", "", "the `FILE` to write")
	flags.addPlaceTo(cmd)
	return cmd
}
