package bounded

import (
	"bytes"
	"fmt"
	"slices"
	"text/template/parse"
)

// Output is a rendered template.
type Output struct {
	Text []byte
	// lines has the template's line for each line of Text.
	lines []int
}

// TemplateLine returns the line of the template that made a line of the text. Both count from 1.
func (o Output) TemplateLine(line int) int {
	if len(o.lines) == 0 {
		return 1
	}
	return o.lines[min(max(line, 1), len(o.lines))-1]
}

// recorder collects an Output, and stops a template as soon as it has printed more than MaxText.
type recorder struct {
	Output
	// breaks has the offset of each line break in the template.
	breaks []int
	// starts has the line of each piece of the template's own text, which package template writes without copying it.
	starts map[*byte]int
	// line is where the last such piece ended, and so where the action that prints now stands.
	line int
}

func newRecorder(template string) *recorder {
	r := &recorder{starts: map[*byte]int{}, line: 1}
	for offset := range len(template) {
		if template[offset] == '\n' {
			r.breaks = append(r.breaks, offset)
		}
	}
	return r
}

// noteTexts finds the pieces of text in a block, and in the blocks within it.
func (r *recorder) noteTexts(block *parse.ListNode) {
	if block == nil {
		return
	}
	for _, node := range block.Nodes {
		if text, isText := node.(*parse.TextNode); isText && len(text.Text) > 0 {
			breaksBefore, _ := slices.BinarySearch(r.breaks, int(text.Pos))
			r.starts[&text.Text[0]] = breaksBefore + 1
		}
		branch := branchOf(node)
		r.noteTexts(branch.List)
		r.noteTexts(branch.ElseList)
	}
}

func (r *recorder) Write(p []byte) (int, error) {
	if len(r.Text)+len(p) > MaxText {
		return 0, fmt.Errorf("the template renders to more than %d KiB", MaxText>>10)
	}
	if len(p) == 0 {
		return 0, nil
	}
	start, isOwnText := r.starts[&p[0]]
	if isOwnText {
		r.line = start
	}
	for piece := range bytes.Lines(p) {
		if len(r.Text) == 0 || r.Text[len(r.Text)-1] == '\n' {
			r.lines = append(r.lines, r.line)
		}
		r.Text = append(r.Text, piece...)
		if isOwnText && piece[len(piece)-1] == '\n' {
			r.line++
		}
	}
	return len(p), nil
}
