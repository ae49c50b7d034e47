package main

import (
	"cmp"
	"errors"
	"net/netip"
	"os"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/app/stack"
	"github.com/ingot/ingot/internal/netboot/boots"
)

const (
	verbosityFlag = "verbosity"
	// debugVerbosity is the level from which EKS Anywhere, too, logs details.
	debugVerbosity = 3
)

// servingFlags belong to every command that answers machines, or checks that it could.
type servingFlags struct {
	hardwareCSV, interfaceName, address, mode, ipxeDir string
	registries                                         registryFlags
	// mayServeUnlisted admits the mode auto-proxy.
	mayServeUnlisted bool
}

// serving is servingFlags as typed values.
type serving struct {
	hardwareCSV, interfaceName string
	address                    netip.Addr
	mode                       boots.Mode
}

func (f *servingFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&f.hardwareCSV, "hardware-csv", "z", "", "the list of machines, a CSV `FILE`")
	f.addPlaceTo(cmd)
	f.addBootingTo(cmd)
	f.registries.addTo(cmd)
}

// addPlaceTo adds the flags that say where machines find this host.
func (f *servingFlags) addPlaceTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.interfaceName, "interface", "", "the `NAME` of the interface to serve on (default: the one on the machines' subnet)")
	flags.StringVar(&f.address, "tinkerbell-bootstrap-ip", "", "the `ADDRESS` of this host that machines are told (default: the interface's)")
}

func (f *servingFlags) addBootingTo(cmd *cobra.Command) {
	flags, modes := cmd.Flags(), "reservation, proxy or off"
	if f.mayServeUnlisted {
		modes += "; or auto-proxy, for unlisted machines too"
	}
	flags.StringVar(&f.mode, "dhcp-mode", "", "the `MODE`: "+modes+" (default: proxy if another host leases addresses, else reservation)")
	flags.StringVar(&f.ipxeDir, "ipxe-dir", "", "a `FOLDER` of iPXE loaders to use in place of the stock ones")
}

// parse also reads the two variables that EKS Anywhere takes for its flags.
func (f *servingFlags) parse() (s serving, err error) {
	s.hardwareCSV, s.interfaceName = cmp.Or(f.hardwareCSV, os.Getenv("HARDWARE_CSV")), f.interfaceName
	if s.mode, err = boots.ParseMode(f.mode); err != nil {
		return s, usagef("--dhcp-mode: %w", err)
	}
	if s.mode == boots.AutoProxy && !f.mayServeUnlisted {
		return s, usagef("--dhcp-mode auto-proxy is for `ingot serve` alone: use proxy, or list machines with `ingot discover`")
	}
	if text := cmp.Or(f.address, os.Getenv("TINKERBELL_BOOTSTRAP_IP")); text != "" {
		if s.address, err = netip.ParseAddr(text); err != nil || !s.address.Is4() {
			return s, usagef("--tinkerbell-bootstrap-ip %q is not an IPv4 address: give one of this host's, as `ip -4 address` lists them", text)
		}
	}
	return s, nil
}

func (f *servingFlags) host(cmd *cobra.Command) (stack.Host, error) {
	verbosity, verbosityErr := cmd.Flags().GetInt(verbosityFlag)
	cache, cacheErr := cacheDir()
	agent, agentErr := agentPath()
	registries, registriesErr := f.registries.load()
	host := stack.Host{Agent: agent, CacheDir: cache, IPXEDir: f.ipxeDir, Registries: registries, Debug: verbosity >= debugVerbosity}
	return host, errors.Join(verbosityErr, cacheErr, agentErr, registriesErr)
}

// outputFlag is the -o of a command that lists things.
type outputFlag struct{ json bool }

func (o *outputFlag) addTo(cmd *cobra.Command) {
	cmd.Flags().VarP(o, "output", "o", "the format: text or json")
}

func (o *outputFlag) Type() string { return "FORMAT" }

func (o *outputFlag) String() string {
	if o.json {
		return "json"
	}
	return "text"
}

func (o *outputFlag) Set(format string) error {
	if format != "text" && format != "json" {
		return errors.New("use text or json")
	}
	o.json = format == "json"
	return nil
}
