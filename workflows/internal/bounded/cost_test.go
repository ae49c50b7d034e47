package bounded

import (
	"strings"
	"testing"
)

// Without their bounds, these take from many seconds to days.
func TestCostlyCallsAreRefused(t *testing.T) {
	const spent = "loops too often or builds too large"
	for _, test := range []struct{ text, want string }{
		{`{{regexMatch (print (repeat 200 "a{1000}") "b") (repeat 999999 "a")}}`, "regular expression"},
		{`{{regexMatch (print (repeat 99999 "a?") "b") (repeat 999999 "a")}}`, "regular expression"},
		{`{{mustRegexFind "(a?){999}b" (repeat 999999 "a")}}`, "regular expression"},
		{`{{regexMatch (repeat 9999 "(?i:[B-\\x{1e942}])") ""}}`, "regular expression"},
		{`{{regexFindAll "a.*b|a" (repeat 99999 "a") -1}}`, "regular expression"},
		{`{{regexSplit "\\Ba.*b|a" (repeat 99999 "a") -1}}`, "regular expression"},
		{`{{regexReplaceAll "a.*b|a" (repeat 99999 "a") ""}}`, "regular expression"},
		{`{{range 9999}}{{$_ := regexMatch (repeat 20 "(?i:[B-\\x{1e942}])") ""}}{{end}}`, spent},
		{`{{trimAll (print (repeat 300000 "é") "ü") (repeat 300000 "ü")}}`, spent},
		{`{{semverCompare (repeat 50000 "1 - 2 ") "1.0.0"}}`, spent},
		{`{{mulf` + strings.Repeat(" 1e308", 40000) + `}}`, spent},
		{`{{fromYaml (print "{" (repeat 99999 "a,") "}")}}`, `"a" is given twice`},
		{`{{fromYaml (print "{" (seq 20000 | replace " " ",") "}")}}`, "more than 1000 keys"},
		{`{{$s := repeat 9999999 "x"}}{{$t := print $s "y"}}`, spent},
		{`{{buildCustomCert "" ""}}`, `function "buildCustomCert" not defined`},
	} {
		if _, err := Execute(test.text, nil); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.80s: got %.200v, want %q", test.text, err, test.want)
		}
	}
}

func TestOrdinaryRegularExpressionsWork(t *testing.T) {
	data := map[string]any{"script": strings.Repeat("# a comment\necho a line of a long script\n", 3000)}
	for text, want := range map[string]string{
		`{{regexMatch "^/dev/(sd[a-z]+|nvme\\d+n\\d+)$" "/dev/nvme0n1"}} {{regexMatch "^a" "ba"}}`: "true false",
		`{{regexFind "\\d{1,3}(\\.\\d{1,3}){3}" "at 192.0.2.1:80"}} {{regexFind "\\Q(a" "(a)"}}`:   "192.0.2.1 (a",
		`{{regexFindAll "é*" "éaé" -1}} {{regexSplit ", *" "a, b,c" 2}}`:                           "[é é] [a b,c]",
		`{{regexReplaceAll "(..):" "aa:bb:cc" "${1}-"}} {{regexReplaceAllLiteral "" "ab" "$"}}`:    "aa-bb-cc $a$b$",
		`{{regexReplaceAll "(?m)^#.*\n" .script "" | len}} {{regexMatch "missing$" .script}}`:      "87000 false",
	} {
		if got, err := Execute(text, data); err != nil || string(got.Text) != want {
			t.Errorf("%s: got %q, %v, want %q", text, got.Text, err, want)
		}
	}
}
