package installtemplate

import (
	"regexp"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// Expression matches a {{ }} action of a template. It steps over comments and literals, in which }} ends nothing.
var Expression = regexp.MustCompile(`(?s)\{\{(?:/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|` + "`[^`]*`" + `|.)*?\}\}`)

// Preview is what the engine would make of a template for one machine.
type Preview struct {
	// Tasks are those that the machine would run, as far as they could be rendered.
	Tasks     []tinkv1.Task
	Faults    []Fault
	Addresses []Address
}

// Spot is a place in a template. The zero Spot is the whole.
type Spot struct {
	// Task and Action count from 1.
	Task, Action int
	// Variable is one of the action's, or empty.
	Variable string
	// Expression is the text of a {{ }} action. It stands in place of the other fields.
	Expression string
}

// Fault is something that would make the install fail.
type Fault struct {
	Spot
	Problem, Fix string
	// DependsOnMachine says that another machine's facts could mend it.
	DependsOnMachine bool
}

// Use says who calls an address, and for what.
type Use int

// Ingot fetches the first three for the machine. The others are called by the machine itself.
const (
	DiskImage Use = iota
	Archive
	Container
	// Metadata is where the installed OS asks for its user data. One of those at a Spot is enough.
	Metadata
	// Called is in a program's command line, and Written in a file or a variable.
	Called
	Written
)

// Address is a URL, a path on the admin machine, or the name of a container image. It may hold a secret.
type Address struct {
	Spot
	Use    Use
	Target string
	// Username, Password and SkipVerify are for a disk image in a registry.
	Username, Password string
	SkipVerify         bool
	// Checksum is the one that an archive must have, or empty.
	Checksum string
}
