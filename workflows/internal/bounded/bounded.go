// Package bounded runs a Go template with Sprig's and Tinkerbell's functions on a
// budget, so that a runaway loop or value fails one Workflow and not the process
// that serves all.
//
// The budget counts work, and the processor time of its own thread, so a busy machine
// gives the same answer.
package bounded

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"text/template"
	"text/template/parse"
)

// MaxText bounds a template and its output. It is Tinkerbell's limit too.
const MaxText = 256 << 10

// Costs are in bytes, or in work that takes about as long as to make them.
const (
	allowance = 32 << 20
	nodeCost  = 128
	// templateCost is high because each nested call also takes stack.
	templateCost = 8 << 10
)

// errSpent stands for the allowance and the clock alike, since a slow processor may reach either first.
var errSpent = errors.New("the template loops too often or builds too large a value: " +
	"check its range, template, until, repeat and regular expressions")

type budget struct {
	left  int
	clock clock
}

func (b *budget) spend(cost int) error {
	if cost > b.left {
		return errSpent
	}
	b.left -= max(cost, 0)
	return b.clock.check()
}

// Execute returns what text makes of data. A missing key is an error.
func Execute(text string, data any) (Output, error) {
	if len(text) > MaxText {
		return Output{}, fmt.Errorf("the template is longer than %d KiB", MaxText>>10)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	b := &budget{left: allowance, clock: startClock()}
	parsed, err := template.New("template").Option("missingkey=error").Funcs(b.functions()).Parse(text)
	if err != nil {
		return Output{}, err
	}
	rendered := newRecorder(text)
	for _, defined := range parsed.Templates() {
		rendered.noteTexts(defined.Root)
		allowOlderOrder(defined.Root)
		if err := addTolls(defined.Root, templateCost); err != nil {
			return Output{}, err
		}
	}
	err = parsed.Funcs(b.toll()).Execute(rendered, data)
	// This is no fault of the place at which it was noticed.
	if errors.Is(err, errSpent) {
		return Output{}, errSpent
	}
	return rendered.Output, err
}

func (b *budget) toll() template.FuncMap {
	return template.FuncMap{"toll": func(cost int) (string, error) { return "", b.spend(cost) }}
}

// addTolls makes each block pay as it is entered. Package template has no other
// way to stop a loop that prints nothing.
func addTolls(block *parse.ListNode, cost int) error {
	if block == nil {
		return nil
	}
	for _, node := range block.Nodes {
		branch := branchOf(node)
		if err := errors.Join(addTolls(branch.List, nodeCost), addTolls(branch.ElseList, nodeCost)); err != nil {
			return err
		}
	}
	toll, err := template.New("").Funcs(new(budget).toll()).Parse(fmt.Sprintf("{{toll %d}}", cost+nodeCost*len(block.Nodes)))
	if err == nil {
		block.Nodes = slices.Concat(toll.Root.Nodes, block.Nodes)
	}
	return err
}

// branchOf returns an empty branch for a node that holds no blocks.
func branchOf(node parse.Node) parse.BranchNode {
	switch node := node.(type) {
	case *parse.IfNode:
		return node.BranchNode
	case *parse.RangeNode:
		return node.BranchNode
	case *parse.WithNode:
		return node.BranchNode
	}
	return parse.BranchNode{}
}
