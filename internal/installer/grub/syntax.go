package grub

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const maxNesting = 32

// piece is a part of a word: text, or the name of a variable.
type piece struct {
	text             string
	variable, quoted bool
}

type word []piece

// keyword returns the word's text if it is bare, as those of the syntax are.
func (w word) keyword() string {
	if len(w) != 1 || w[0].variable || w[0].quoted {
		return ""
	}
	return w[0].text
}

// command is a simple one, perhaps with a body in braces, or else the branches of an if.
type command struct {
	words    []word
	body     []command
	branches []branch
}

// branch has no condition if it is an else.
type branch struct{ condition, body []command }

// parser reads GRUB's script language. After an error it acts as at the end of the text.
type parser struct {
	rest  string
	depth int
	err   error
}

func parse(text string) ([]command, error) {
	p := &parser{rest: text}
	commands, _ := p.block()
	return commands, p.err
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
	p.rest = ""
}

// block reads commands up to one of the keywords, which it returns.
func (p *parser) block(ends ...string) (commands []command, end string) {
	if p.depth++; p.depth > maxNesting {
		p.fail(fmt.Errorf("it nests more than %d deep", maxNesting))
	}
	defer func() { p.depth-- }()
	for p.rest != "" {
		first := p.word()
		switch keyword := first.keyword(); {
		case first == nil:
		case slices.Contains(ends, keyword):
			return commands, keyword
		case keyword == "if":
			commands = append(commands, p.conditional())
		case keyword == "for", keyword == "while", keyword == "until":
			// No entry that grub-mkconfig writes depends on a loop.
			p.block("done")
		case keyword == "do":
		default:
			commands = append(commands, p.simple(first))
		}
	}
	if len(ends) > 0 {
		p.fail(fmt.Errorf("it lacks a %q", ends[len(ends)-1]))
	}
	return commands, ""
}

func (p *parser) conditional() (c command) {
	for end := "elif"; end == "elif" || end == "else"; {
		var b branch
		if end == "elif" {
			b.condition, _ = p.block("then")
		}
		b.body, end = p.block("elif", "else", "fi")
		c.branches = append(c.branches, b)
	}
	return c
}

func (p *parser) simple(first word) (c command) {
	for w := first; w != nil; w = p.word() {
		if w.keyword() == "{" {
			c.body, _ = p.block("}")
			break
		}
		c.words = append(c.words, w)
	}
	return c
}

var (
	blanks   = regexp.MustCompile(`^(?:[ \t\r]|\\\n)*(?:#.*)?`)
	variable = regexp.MustCompile(`^\$(?:\{([\w?#@*]+)\}|(\w+|[?#@*]))`)
)

// word returns nil, and takes the separator, at the end of a command.
func (p *parser) word() (w word) {
	p.rest = p.rest[len(blanks.FindString(p.rest)):]
	for quoted := false; p.rest != "" || quoted; {
		length := 1
		switch {
		case p.rest == "":
			p.fail(errors.New("it lacks a closing quotation mark"))
			return nil
		case p.rest[0] == '"':
			quoted = !quoted
			w = append(w, piece{quoted: true})
		case p.rest[0] == '$' && variable.MatchString(p.rest):
			m := variable.FindStringSubmatch(p.rest)
			w, length = append(w, piece{m[1] + m[2], true, quoted}), len(m[0])
		case strings.HasPrefix(p.rest, "\\\n"):
			length = 2
		case strings.HasPrefix(p.rest, `\x`):
			// Red Hat's GRUB leaves this to the initramfs, which reads \x20 in a label as a blank.
			w, length = append(w, piece{text: `\x`, quoted: true}), 2
		case p.rest[0] == '\\' && len(p.rest) > 1 && (!quoted || strings.Contains(`$"\`, p.rest[1:2])):
			w, length = append(w, piece{text: p.rest[1:2], quoted: true}), 2
		case !quoted && p.rest[0] == '\'':
			text, _, closed := strings.Cut(p.rest[1:], "'")
			if !closed {
				p.fail(errors.New("it lacks a closing quotation mark"))
				return nil
			}
			w, length = append(w, piece{text: text, quoted: true}), len(text)+2
		case !quoted && strings.Contains(separators, p.rest[:1]):
			if w == nil {
				p.rest = p.rest[1:]
			}
			return w
		default:
			if length = 1 + strings.IndexAny(p.rest[1:], separators+`"'$\`); length == 0 {
				length = len(p.rest)
			}
			w = append(w, piece{text: p.rest[:length], quoted: quoted})
		}
		p.rest = p.rest[length:]
	}
	return w
}

const separators = " \t\r\n;"
