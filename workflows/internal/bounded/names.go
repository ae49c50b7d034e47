package bounded

import (
	"maps"
	"slices"
)

// FunctionNames returns those that a template may call, besides Go's own.
func FunctionNames() []string { return slices.Sorted(maps.Keys(new(budget).functions())) }
