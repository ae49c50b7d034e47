package bounded

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"

	"sigs.k8s.io/yaml"
)

// eitherOrder ends the names of the functions that allowOlderOrder puts in.
const eitherOrder = "InEitherOrder"

// tinkerbellFunctions are what Tinkerbell's and EKS Anywhere's releases add to Sprig.
var tinkerbellFunctions = template.FuncMap{
	"formatPartition":         formatPartition,
	"netmaskToPrefixLength":   prefixLength,
	"netmaskToCIDR":           prefixLength,
	"toYaml":                  toYAML,
	"fromYaml":                fromYAML,
	"contains" + eitherOrder:  inEitherOrder(strings.Contains),
	"hasPrefix" + eitherOrder: inEitherOrder(strings.HasPrefix),
	"hasSuffix" + eitherOrder: inEitherOrder(strings.HasSuffix),
}

// lastingName matches the names of a disk whose partitions are named as udev's links are.
var lastingName = regexp.MustCompile(`^(/dev/disk/|serial:|wwn:|auto$)`)

func formatPartition(disk string, number int) (string, error) {
	// A task changes the first disk of a mirror, from which the second is copied at its end.
	if members, isMirror := strings.CutPrefix(disk, "mirror:"); isMirror {
		disk, _, _ = strings.Cut(members, "|")
	}
	switch {
	case disk == "":
		return "", errors.New("the empty text names no disk")
	case number < 1:
		return "", fmt.Errorf("%s has no partition %d: the first is 1", disk, number)
	case lastingName.MatchString(disk):
		disk += "-part"
	case strings.TrimRight(disk, "0123456789") != disk:
		disk += "p"
	}
	return disk + strconv.Itoa(number), nil
}

func prefixLength(netmask string) (string, error) {
	ones, bits := net.IPMask(net.ParseIP(netmask).To4()).Size()
	if bits == 0 {
		return "", fmt.Errorf("%q is not a netmask such as 255.255.255.0", netmask)
	}
	return strconv.Itoa(ones), nil
}

func toYAML(value any) (string, error) {
	text, err := yaml.Marshal(value)
	return strings.TrimSuffix(string(text), "\n"), err
}

func fromYAML(text string) (value any, err error) {
	err = UnmarshalYAML([]byte(text), &value)
	return value, err
}

func inEitherOrder(test func(whole, part string) bool) func(value, quoted string) bool {
	return func(value, quoted string) bool { return test(value, quoted) || value != "" && test(quoted, value) }
}

// allowOlderOrder finds calls like `hasPrefix $disk "/dev/nvme"`. Tinkerbell took
// the whole first until it moved to Sprig, which takes the part first. A call
// with quoted text first, or with a piped value, is Sprig's beyond doubt.
func allowOlderOrder(node parse.Node) {
	var children []parse.Node
	switch node := node.(type) {
	case *parse.ListNode:
		if node != nil {
			children = node.Nodes
		}
	case *parse.ActionNode:
		children = []parse.Node{node.Pipe}
	case *parse.TemplateNode:
		children = []parse.Node{node.Pipe}
	case *parse.IfNode:
		children = []parse.Node{node.Pipe, node.List, node.ElseList}
	case *parse.RangeNode:
		children = []parse.Node{node.Pipe, node.List, node.ElseList}
	case *parse.WithNode:
		children = []parse.Node{node.Pipe, node.List, node.ElseList}
	case *parse.ChainNode:
		children = []parse.Node{node.Node}
	case *parse.PipeNode:
		if node != nil {
			for _, command := range node.Cmds {
				children = append(children, command)
			}
		}
	case *parse.CommandNode:
		children = node.Args
		name, isCall := node.Args[0].(*parse.IdentifierNode)
		if isCall && tinkerbellFunctions[name.Ident+eitherOrder] != nil && len(node.Args) == 3 &&
			node.Args[1].Type() != parse.NodeString && node.Args[2].Type() == parse.NodeString {
			name.Ident += eitherOrder
		}
	}
	for _, child := range children {
		allowOlderOrder(child)
	}
}
