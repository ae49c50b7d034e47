package protocol

import "context"

// SeedPath is the route of Client.Seed.
const SeedPath = "/v1/seed"

// Seed holds the files of a cloud-init NoCloud seed or, for ActionBottlerocketSeed,
// Bottlerocket's user-data.toml, net.toml and bootconfig.data.
type Seed struct {
	UserData      []byte `json:"userData"`
	MetaData      []byte `json:"metaData"`
	NetworkConfig []byte `json:"networkConfig"`
	BootConfig    []byte `json:"bootConfig,omitempty"`
	// FirstBootToken lets the installed OS tell how its first boot went.
	FirstBootToken string `json:"firstBootToken"`
}

// Seed returns the running action's seed.
func (c *Client) Seed(ctx context.Context) (out Seed, err error) {
	err = c.call(ctx, SeedPath, nil, &out)
	return out, err
}
