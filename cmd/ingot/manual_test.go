package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/shlex"
	"github.com/russross/blackfriday/v2"
	"github.com/spf13/cobra"
)

// manualPage is what the tests need of a Markdown file.
type manualPage struct {
	// scripts are the lines of its shell blocks, and mentions the code within its sentences.
	scripts, mentions []string
	csv               string
	links, anchors    []string
}

var notInAnchor = regexp.MustCompile(`[^a-z0-9 _-]`)

// readManual returns the pages by their absolute paths.
func readManual(t *testing.T) map[string]*manualPage {
	t.Helper()
	root, err := filepath.Abs("../..")
	top, topErr := filepath.Glob(root + "/*.md")
	docs, docsErr := filepath.Glob(root + "/docs/*.md")
	if err := errors.Join(err, topErr, docsErr); err != nil || len(docs) == 0 {
		t.Fatalf("found %d pages: %v", len(docs), err)
	}
	pages := map[string]*manualPage{}
	for _, path := range slices.Concat(top, docs) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = &manualPage{}
		blackfriday.New(blackfriday.WithExtensions(blackfriday.CommonExtensions)).Parse(text).Walk(pages[path].visit)
	}
	return pages
}

func (p *manualPage) visit(node *blackfriday.Node, entering bool) blackfriday.WalkStatus {
	switch text := string(node.Literal); {
	case !entering:
	case node.Type == blackfriday.Code:
		p.mentions = append(p.mentions, text)
	case node.Type == blackfriday.CodeBlock && string(node.Info) == "sh":
		p.scripts = append(p.scripts, strings.Split(strings.ReplaceAll(text, "\\\n", ""), "\n")...)
	case node.Type == blackfriday.CodeBlock && string(node.Info) == "csv":
		p.csv = text
	case node.Type == blackfriday.Link || node.Type == blackfriday.Image:
		p.links = append(p.links, string(node.Destination))
	case node.Type == blackfriday.Heading:
		var title string
		for part := node.FirstChild; part != nil; part = part.Next {
			title += strings.ToLower(string(part.Literal))
		}
		p.anchors = append(p.anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(title, ""), " ", "-"))
	}
	return blackfriday.GoToNext
}

// commandIn returns the arguments of a line that runs ingot, and the file that takes its output.
func commandIn(line string) (args []string, output string) {
	words, _ := shlex.Split(line) // Other code than a command may have an odd quote.
	if len(words) > 0 && words[0] == "sudo" {
		words = words[1:]
	}
	if len(words) < 2 || words[0] != "ingot" && words[0] != "bin/ingot" {
		return nil, ""
	}
	end := slices.IndexFunc(words, func(word string) bool { return strings.Contains(">&&||", word) })
	if end < 0 {
		return words[1:], ""
	}
	if words[end] == ">" {
		output = words[end+1]
	}
	return words[1:end], output
}

func wholeCommandTree() *cobra.Command {
	root := newRootCommand("ingot")
	root.InitDefaultCompletionCmd()
	return root
}

func TestTheManualsCommandsAndFlagsExist(t *testing.T) {
	for path, page := range readManual(t) {
		for i, line := range slices.Concat(page.scripts, page.mentions) {
			args, _ := commandIn(line)
			if args == nil || args[0] == "COMMAND" {
				continue
			}
			cmd, rest, err := wholeCommandTree().Find(args)
			if err == nil {
				cmd.InitDefaultHelpFlag()
				cmd.InitDefaultVersionFlag()
			}
			switch isWhole := i < len(page.scripts); {
			case err != nil:
			case cmd.HasSubCommands() && len(rest) > 0 && rest[0][0] != '-':
				err = errors.New("no such command")
			case isWhole:
				err = errors.Join(cmd.ParseFlags(rest), cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags())
			default:
				// A sentence may leave out a flag's value, or an argument.
				for _, word := range rest {
					if name, isFlag := strings.CutPrefix(word, "--"); isFlag && name != "" && cmd.Flag(name) == nil {
						err = errors.New("no such flag")
					}
				}
			}
			if err != nil {
				t.Errorf("%s has %q: %v", filepath.Base(path), line, err)
			}
		}
	}
}

func TestTheManualNamesEveryCommand(t *testing.T) {
	page, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	for queue := []*cobra.Command{newRootCommand("ingot")}; len(queue) > 0; queue = queue[1:] {
		if cmd := queue[0]; !cmd.Hidden {
			queue = append(queue, cmd.Commands()...)
			if !strings.Contains(string(page), "`"+cmd.CommandPath()) {
				t.Errorf("commands.md lacks %q", cmd.CommandPath())
			}
		}
	}
}

// The commands that need a network or a machine are run by the tests in e2e.
func TestTheManualsExamplesMakeValidFiles(t *testing.T) {
	ran := 0
	for path, page := range readManual(t) {
		if !strings.HasPrefix(page.csv, "hostname,") || !slices.ContainsFunc(page.scripts, func(line string) bool { return strings.Contains(line, "generate clusterconfig") }) {
			continue
		}
		ran++
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Chdir(t.TempDir())
			save := func(name, text string) {
				if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			save("hardware.csv", page.csv)
			for _, line := range append(page.scripts, "ingot validate -f cluster.yaml --hardware-csv hardware.csv") {
				args, output := commandIn(line)
				if args == nil || args[0] != "generate" && args[0] != "validate" {
					continue
				}
				status, stdout, stderr := ingot(t, args...)
				if status != 0 {
					t.Fatalf("%s ended with status %d:\n%s", line, status, stderr)
				}
				if output != "" {
					save(output, stdout)
				}
			}
		})
	}
	if ran < 3 {
		t.Errorf("%d pages have the example, want the README, the first cluster and the input files", ran)
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages := readManual(t)
	for path, page := range pages {
		for _, link := range page.links {
			if strings.Contains(link, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(link, "#")
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && (pages[target] == nil || !slices.Contains(pages[target].anchors, anchor)) {
				t.Errorf("%s links to %s, which is not there", filepath.Base(path), link)
			}
		}
	}
}
