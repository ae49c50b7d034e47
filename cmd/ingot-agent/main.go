// Ingot-agent is the first and only program of HookOS. It runs a machine's
// workflow, and then reports once on the first boot of the OS that it installed.
//
//go:debug netdns=go
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/ingot/ingot/hookos/guest"
	_ "github.com/ingot/ingot/internal/base/static"
	"github.com/ingot/ingot/internal/installer/container"
	"github.com/ingot/ingot/workflows/agent"
)

const exitUsage = 2

const explanation = `ingot-agent is the first process of HookOS, the in-memory OS that Ingot netboots
to install a machine. It does nothing anywhere else.

Keep it in the same folder as ingot, which builds it into HookOS. To start, run:
  ingot --help
`

func main() {
	// This comes first, since a container's starter is a first process too.
	container.Main()
	if len(os.Args) == 2 && os.Args[1] == agent.FirstBootCommand {
		os.Exit(reportFirstBoot())
	}
	guest.Main(func(ctx context.Context, boot guest.Boot) error {
		return agent.Start(ctx, agent.Config{Params: boot.Params, Nonce: boot.Nonce, Host: boot.Host, Log: boot.Log}, boot.Host)
	})
	fmt.Fprint(os.Stderr, explanation)
	os.Exit(exitUsage)
}

func reportFirstBoot() (status int) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if err := agent.ReportFirstBoot(ctx, "/"); err != nil {
		fmt.Fprintln(os.Stderr, "ingot-agent:", err)
		return 1
	}
	return 0
}
