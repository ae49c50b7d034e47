// Ingot-node is the one service that Ingot leaves on a node. It keeps the routes between
// pods, enforces NetworkPolicy, makes local volumes, and gives Services their addresses.
//
//go:debug netdns=go
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"syscall"

	"github.com/ingot/ingot/internal/base/ipv4"
	_ "github.com/ingot/ingot/internal/base/static"
	"github.com/ingot/ingot/internal/node"
	"github.com/ingot/ingot/internal/node/localstorage"
	"github.com/ingot/ingot/internal/node/podnetwork"
	"github.com/ingot/ingot/internal/node/systemdisk"
)

const exitUsage = 2

const explanation = `ingot-node runs on the nodes of a cluster, where systemd starts it. Keep it in the
same folder as ingot, which puts it there.

  run      serves the node until it is stopped
  grant    gives the service its rights in the cluster, from a control plane node
  prepare  readies the first node's pod network, and holds back pods' connections
  open     lets pods connect, whatever the policies, until the service next looks

  keep-volumes             makes and mounts the volumes that the service orders
  delete-volume NAME       erases a local volume, and frees its room
  watch-mirror             tells the cluster whether the system disk's mirror is whole
  add-disk [--erase] DISK  takes a new disk into that mirror
`

func main() {
	if len(os.Args) < 2 {
		fmt.Fprint(os.Stderr, explanation)
		os.Exit(exitUsage)
	}
	var config node.Config
	var subnet, ipv6Subnet netip.Prefix
	flags := flag.NewFlagSet(os.Args[1], flag.ExitOnError)
	flags.StringVar(&config.Name, "node", "", "this node's name")
	flags.StringVar(&config.Root, "root", "/", "the `folder` that stands for the node's root")
	flags.TextVar(&config.Pods, "pods", netip.Prefix{}, "the `range` of all pods; without it, the pod network is another's")
	flags.TextVar(&subnet, "subnet", netip.Prefix{}, "for prepare, the `range` of this node's pods")
	flags.TextVar(&config.IPv6Pods, "ipv6-pods", netip.Prefix{}, "the IPv6 `range` of all pods, if they have one")
	flags.TextVar(&ipv6Subnet, "ipv6-subnet", netip.Prefix{}, "for prepare, the IPv6 `range` of this node's pods")
	flags.BoolVar(&config.LocalStorage, "local-storage", false, "make the volumes of the StorageClass local")
	flags.BoolVar(&config.LoadBalancers, "load-balancers", false, "give Services of type LoadBalancer an address")
	flags.Func("addresses", "a `range` of such addresses; may be repeated", func(text string) error {
		addresses, err := ipv4.ParseRange(text)
		config.Addresses = append(config.Addresses, addresses)
		return err
	})
	erase := flags.Bool("erase", false, "for add-disk, take a disk that holds data")
	_ = flags.Parse(os.Args[2:]) // It exits by itself.

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	var err error
	switch os.Args[1] {
	case "run":
		err = node.Run(ctx, config)
	case "grant":
		err = node.Grant(ctx, config)
	case "prepare":
		err = errors.Join(podnetwork.NewFirewall(config.Pods, config.IPv6Pods).Start(), podnetwork.WriteBridge(config.Root, subnet, ipv6Subnet))
	case "open":
		err = podnetwork.NewFirewall(config.Pods, config.IPv6Pods).Set(podnetwork.Open)
	case "keep-volumes":
		err = node.KeepVolumes(ctx, config)
	case "delete-volume":
		err = (&localstorage.Keeper{Root: config.Root}).Delete(ctx, onlyArgument(flags))
	case "watch-mirror":
		err = node.WatchMirror(ctx, config)
	case "add-disk":
		err = systemdisk.Add(ctx, onlyArgument(flags), *erase, os.Stdout)
	default:
		fmt.Fprint(os.Stderr, explanation)
		os.Exit(exitUsage)
	}
	if err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "ingot-node:", err)
		os.Exit(1)
	}
}

func onlyArgument(flags *flag.FlagSet) string {
	if flags.NArg() != 1 {
		fmt.Fprint(os.Stderr, explanation)
		os.Exit(exitUsage)
	}
	return flags.Arg(0)
}
