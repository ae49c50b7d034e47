package clusterfile

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/ingot/ingot/internal/base/finding"
)

// checkResult holds for any text: findings can be acted on, and a file without
// an error gives a whole cluster.
func checkResult(t *testing.T, text string) finding.List {
	t.Helper()
	c, findings := parse("c.yaml", text)
	for _, f := range findings {
		if f.File != "c.yaml" || f.Problem == "" || f.Fix == "" {
			t.Fatalf("%s\ngave the incomplete %+v", text, f)
		}
	}
	if findings.HasErrors() {
		return findings
	}
	if c == nil || !ValidName(c.Name) || c.KubernetesVersion == "" || !c.ControlPlane.Endpoint.Is4() || c.ControlPlane.Count%2 != 1 ||
		!c.PodCIDR.IsValid() || !c.ServiceCIDR.IsValid() || c.NodeCIDRMaskSize <= c.PodCIDR.Bits() {
		t.Fatalf("%s\nwas accepted as %+v", text, c)
	}
	for _, g := range c.Groups() {
		if g.Name == "" || g.Affinity == nil || len(g.Affinity.Required) == 0 || g.NoImage != (g.OSImageURL == "") {
			t.Fatalf("%s\nwas accepted with the group %+v", text, g)
		}
	}
	return findings
}

// safeEveryField is everyField without the lines that are errors.
func safeEveryField() string {
	return regexp.MustCompile(`(?m)^.*# error\n`).ReplaceAllString(strings.Replace(everyField, "1.30", `"1.30"`, 1), "")
}

func TestOrderAndStyleDoNotMatter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	source := safeEveryField()
	want, wantFindings := parse("c.yaml", source)
	var restyle func(y *yaml.Node)
	restyle = func(y *yaml.Node) {
		y.HeadComment, y.LineComment, y.FootComment = "", "", ""
		switch y.Kind {
		case yaml.MappingNode:
			pairs := slices.Collect(slices.Chunk(y.Content, 2))
			random.Shuffle(len(pairs), func(i, j int) { pairs[i], pairs[j] = pairs[j], pairs[i] })
			y.Content = slices.Concat(pairs...)
			fallthrough
		case yaml.SequenceNode:
			y.Style = []yaml.Style{0, yaml.FlowStyle}[random.IntN(2)]
		default:
			if y.Tag == "!!str" {
				y.Style = []yaml.Style{0, yaml.SingleQuotedStyle, yaml.DoubleQuotedStyle}[random.IntN(3)]
			}
		}
		for _, child := range y.Content {
			restyle(child)
		}
	}
	for range 100 {
		roots, err := decode(source)
		if err != nil {
			t.Fatal(err)
		}
		var documents []string
		for _, i := range random.Perm(len(roots)) {
			restyle(roots[i])
			text, err := yaml.Marshal(roots[i])
			if err == nil && random.IntN(4) == 0 {
				text, err = sigsyaml.YAMLToJSON(text)
			}
			if err != nil {
				t.Fatal(err)
			}
			documents = append(documents, string(text))
		}
		text := strings.Join(documents, "\n---\n")
		got, findings := parse("c.yaml", text)
		if diff := diffClusters(want, got); diff != "" || findings.HasErrors() || len(findings) != len(wantFindings) {
			t.Fatalf("%s\n(-want +got):\n%s%s", text, diff, report(findings))
		}
	}
}

func TestEverySwapOfTwoLettersInAFieldIsMended(t *testing.T) {
	for _, match := range regexp.MustCompile(`(?m)^[ -]*(\w+):`).FindAllStringSubmatchIndex(plain, -1) {
		name := plain[match[2]:match[3]]
		for i := match[2]; i < match[3]-1 && name != "type"; i++ {
			if strings.EqualFold(plain[i:i+1], plain[i+1:i+2]) {
				continue
			}
			text := plain[:i] + plain[i+1:i+2] + plain[i:i+1] + plain[i+2:]
			if _, findings := parse("c.yaml", text); len(findings) != 1 || findings[0].Fix != "did you mean "+name+"?" {
				t.Errorf("%s: got\n%s", text[match[2]:match[3]], report(findings))
			}
		}
	}
}

func TestSlipsShowNoSecretAndLeaveNoGap(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	source := strings.SplitAfter(safeEveryField(), "\n")
	for range 800 {
		lines := slices.Clone(source)
		i, j := random.IntN(len(lines)), random.IntN(len(lines))
		switch random.IntN(6) {
		case 0:
			lines[i] = ""
		case 1:
			lines[i] = "  " + lines[i]
		case 2:
			lines[i] = strings.TrimPrefix(lines[i], "  ")
		case 3:
			lines[i], lines[j] = lines[j], lines[i]
		case 4:
			lines[i] = strings.Replace(lines[i], ": ", ":", 1)
		case 5:
			key, _, _ := strings.Cut(lines[i], ":")
			lines[i] = key + ": " + []string{"", "[]", "{}", "[~]", "false", `""`, "[{}]"}[random.IntN(7)] + "\n"
		}
		text := strings.Join(lines, "")
		if got := report(checkResult(t, text)); strings.Contains(got, "SECRET") {
			t.Fatalf("%s\n%s", text, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(plain)
	f.Add(safeEveryField())
	f.Add("kind: Cluster\nspec: &a {<<: [{b: &c 1}], *c : 2}\n")
	f.Fuzz(func(t *testing.T, text string) { checkResult(t, text) })
}
