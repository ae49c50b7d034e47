package deploy

import _ "embed"

// The manifests of the roles, against which `ingot serve` checks its own rights.
var (
	//go:embed base/rbac.yaml
	baseRBAC string
	//go:embed standalone/rbac.yaml
	standaloneRBAC string
)

// RBAC returns the text of base/rbac.yaml and of standalone/rbac.yaml.
func RBAC() (base, standalone string) { return baseRBAC, standaloneRBAC }
