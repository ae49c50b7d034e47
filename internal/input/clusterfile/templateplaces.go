package clusterfile

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/installer/installtemplate"
)

// PlacesOf returns where a spot of the group's own template was written. There is at least one, and only an expression has more.
func (g NodeGroup) PlacesOf(spot installtemplate.Spot) (places []finding.Place) {
	if spot.Expression == "" {
		return []finding.Place{g.Steps.placeOf(spot)}
	}
	shown := spot.Expression
	if strings.ContainsAny(shown, "\"`") {
		// Text in quotes may be a secret.
		shown = ""
	}
	for _, n := range g.Steps.templated {
		if before, _, found := strings.Cut(n.yaml.Value, spot.Expression); found {
			places = append(places, n.placeInText(1+strings.Count(before, "\n"), shown))
		}
	}
	if places == nil {
		return []finding.Place{g.Steps.at.placeShowing(shown)}
	}
	return places
}

// placeInText returns the place of a line of n's value, counted from 1. Only a block below | keeps its lines in the file.
func (n node) placeInText(line int, value string) finding.Place {
	at := n.placeShowing(value)
	if n.yaml.Style == yaml.LiteralStyle && at.Line != 0 {
		at.Line = n.yaml.Line + line
	}
	return at
}

func (s *Steps) placeOf(spot installtemplate.Spot) finding.Place {
	if s.Text == "" {
		return s.at.descend(spot).placeShowing("")
	}
	// An override is mostly YAML once its expressions are taken for words.
	text := installtemplate.Expression.ReplaceAllStringFunc(s.Text, func(expression string) string {
		return "word" + strings.Repeat("\n", strings.Count(expression, "\n"))
	})
	var root yaml.Node
	own := &reader{attachments: &Attachments{}}
	if yaml.Unmarshal([]byte(text), &root) != nil || len(root.Content) == 0 || own.measure(&root, 1) != nil {
		return s.at.placeShowing("")
	}
	line := node{reader: own, yaml: root.Content[0]}.descend(spot).line
	return s.at.placeInText(line, "")
}

// descend goes from a template as far towards a spot as the text leads.
func (n node) descend(spot installtemplate.Spot) node {
	n.muted = true
	field := func(of node, name string) node { return of.object(nil, name).get(name) }
	tasks := field(n, "tasks").items()
	if spot.Task == 0 || spot.Task > len(tasks) {
		return n
	}
	task := tasks[spot.Task-1]
	actions := field(task, "actions").items()
	if spot.Action == 0 || spot.Action > len(actions) {
		return task
	}
	action := actions[spot.Action-1]
	for _, owner := range []node{action, task} {
		for _, e := range field(owner, "environment").entries() {
			if e.key == spot.Variable {
				return e.node
			}
		}
	}
	return action
}
