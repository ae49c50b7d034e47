// Ingot-agent is the first and only program of HookOS. It runs a machine's workflow.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/ingot/ingot/hookos/guest"
	"github.com/ingot/ingot/workflows/agent"
)

const exitUsage = 2

const explanation = `ingot-agent is the first process of HookOS, the in-memory OS that Ingot netboots
to install a machine. It does nothing anywhere else.

Keep it in the same folder as ingot, which builds it into HookOS. To start, run:
  ingot --help
`

func main() {
	guest.Main(func(ctx context.Context, boot guest.Boot) error {
		return agent.Run(ctx, agent.Config{Params: boot.Params, Nonce: boot.Nonce, Host: boot.Host, Log: boot.Log})
	})
	fmt.Fprint(os.Stderr, explanation)
	os.Exit(exitUsage)
}
