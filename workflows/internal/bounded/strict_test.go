package bounded

import (
	"strings"
	"testing"
)

func TestBadInputFailsTheRender(t *testing.T) {
	for text, want := range map[string]string{
		`{{netmaskToCIDR ""}}`:            `"" is not a netmask`,
		`{{netmaskToCIDR "16"}}`:          `"16" is not a netmask`,
		`{{netmaskToCIDR "255.0.255.0"}}`: "is not a netmask",
		`{{netmaskToCIDR "192.0.2.1"}}`:   "is not a netmask",
		`{{netmaskToCIDR "ffff::"}}`:      "is not a netmask",
		`{{formatPartition "" 1}}`:        "names no disk",
		`{{formatPartition "/dev/sd" 0}}`: "no partition 0",
		`{{atoi "one"}}`:                  `"one"`,
		`{{int "1st"}}`:                   `"1st" is not a whole number`,
		`{{add 1 "two"}}`:                 `"two" is not a whole number`,
		`{{max (list 1 2)}}`:              "is not a whole number",
		`{{float64 "1,5"}}`:               `"1,5" is not a number`,
		`{{round "x" 1}}`:                 `"x" is not a number`,
		`{{toDecimal "0799"}}`:            `"0799"`,
		`{{b64dec "not base64"}}`:         "illegal base64",
		`{{b32dec "not base32"}}`:         "illegal base32",
		`{{fromJson "{"}}`:                "unexpected end",
		`{{toJson (fromYaml ".nan")}}`:    "unsupported value",
		`{{regexMatch "(" "("}}`:          "missing closing )",
		`{{toDate "2006" "soon"}}`:        "cannot parse",
		`{{duration "1h"}}`:               `"1h" is not a whole number`,
		`{{durationRound "soon"}}`:        `invalid duration "soon"`,
		`{{ago "soon"}}`:                  `function "ago" not defined`,
	} {
		if got, err := Execute(text, map[string]any{"none": nil}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %q, %v, want %q", text, got.Text, err, want)
		}
	}
}

func TestGoodInputIsConvertedAsBySprig(t *testing.T) {
	for text, want := range map[string]string{
		`{{atoi "08"}} {{int "12"}} {{int 2.7}} {{int64 true}} {{add 1 "2" 3}} {{"" | default 5 | int}}`:  "8 12 2 1 6 5",
		`{{float64 "1.5"}} {{round 1.26 1}} {{round "1.26" 1 0.7}} {{mulf 2 "1.5"}} {{toDecimal "0644"}}`: "1.5 1.3 1.2 3 420",
		`{{int ""}} {{int64 nil}} {{atoi ""}} {{"" | int | default 5}}`:                                   "0 0 0 5",
		`{{b64enc "a" | b64dec}} {{b32enc "b" | b32dec}} {{fromJson "[1]" | toJson}}`:                     "a b [1]",
		`{{duration "90"}} {{duration 90}} {{durationRound "2h10m"}}`:                                     "1m30s 1m30s 2h",
	} {
		if got, err := Execute(text, nil); err != nil || string(got.Text) != want {
			t.Errorf("%s: got %q, %v, want %q", text, got.Text, err, want)
		}
	}
}
