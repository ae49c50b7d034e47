package main

import (
	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/image/registry"
)

// registryFlags belong to every command that may read from an OCI registry.
type registryFlags registry.Flags

func (f *registryFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.AuthFile, "registry-auth", "", "a Docker config.json `FILE` with logins for registries")
	flags.StringVar(&f.CAFile, "registry-ca", "", "a PEM `FILE` of CAs to trust for registries, besides this host's")
	flags.StringArrayVar(&f.Mirrors, "registry-mirror", nil, "fetch a registry's images from a mirror, as `REGISTRY=URL`; repeatable")
	flags.StringArrayVar(&f.Insecure, "insecure-registry", nil, "a registry `HOST` that may speak plain HTTP or show any certificate; repeatable")
}

func (f *registryFlags) load() (registry.Config, error) {
	config, err := registry.Load(registry.Flags(*f))
	if err != nil {
		return registry.Config{}, usageError{err}
	}
	return config, nil
}
