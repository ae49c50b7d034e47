package main

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingot/ingot/internal/app"
)

// yesFlag answers the question that comes before anything is lost.
type yesFlag struct{ given bool }

func (f *yesFlag) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.given, "yes", "y", false, "do not ask before machines are erased or released")
}

// agrees lists the steps, and tells whether the user agrees to them by typing name. No steps need no answer.
func (f *yesFlag) agrees(cmd *cobra.Command, name string, steps []string) bool {
	if len(steps) == 0 {
		return true
	}
	printList(cmd.ErrOrStderr(), "This will:", steps)
	return f.given || typedAnswer(cmd, name) == name
}

func typedAnswer(cmd *cobra.Command, wanted string) string {
	fmt.Fprintf(cmd.ErrOrStderr(), "Type %s to go on: ", wanted)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // No answer is a no.
		answer <- line
	}()
	select {
	case line := <-answer:
		return strings.TrimSpace(line)
	case <-cmd.Context().Done():
		return ""
	}
}

// bareReimage is the value of a --reimage that has none. No host name has a space.
const bareReimage = "refused ones"

// reimageFlag is --reimage, with or without names.
type reimageFlag struct{ app.Reimage }

func (f *reimageFlag) addTo(cmd *cobra.Command) {
	const usage = "the `HOSTNAMES`, between commas, to erase once whatever they hold"
	cmd.Flags().VarPF(f, "reimage", "", usage).NoOptDefVal = bareReimage
}

func (f *reimageFlag) Type() string   { return "HOSTNAMES" }
func (f *reimageFlag) String() string { return strings.Join(f.Names, ",") }

func (f *reimageFlag) Set(text string) error {
	if text == bareReimage {
		f.Refused = true
		return nil
	}
	for name := range strings.SplitSeq(text, ",") {
		// A shell's unset variable must not stand for any machine.
		if name = strings.TrimSpace(name); name == "" {
			return errors.New("give host names, as in --reimage=node-1,node-2")
		}
		f.Names = append(f.Names, strings.ToLower(name))
	}
	return nil
}

// noArgs points out the names that a space has parted from --reimage.
func (f *reimageFlag) noArgs(cmd *cobra.Command, args []string) error {
	if f.Refused && len(args) > 0 {
		return usagef("write the names after an equals sign: --reimage=%s", strings.Join(args, ","))
	}
	return cobra.NoArgs(cmd, args)
}
