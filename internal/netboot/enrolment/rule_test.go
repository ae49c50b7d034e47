package enrolment

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
)

const machine = `{"chassis": {"vendor": "Dell Inc."}, "cpu": {"totalCores": 8, "processors": [{"capabilities": ["aes", "avx2"]}]},
	"blockDevices": [{"name": "sda", "size": "447GB"}, {"name": "nvme0n1", "size": "2TB"}], "product": {"name": "R*650"}}`

func TestRules(t *testing.T) {
	var facts value
	if err := json.Unmarshal([]byte(machine), &facts); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		`{"chassis": {"vendor": ["HPE", "Dell Inc."]}, "cpu": {"totalCores": [8]}}`: "true",
		`{"chassis": {"vendor": ["Dell Inc."]}, "cpu": {"totalCores": ["8"]}}`:      "false",
		`{"cpu": {"processors": {"capabilities": ["avx2"]}}}`:                       "true",
		`{"blockDevices": {"name": ["sda"], "size": ["447GB"]}}`:                    "true",
		`{"blockDevices": {"name": ["sda"], "size": ["2TB"]}}`:                      "false",
		`{"chassis": {"vendor": [{"prefix": "Dell"}]}}`:                             "true",
		`{"chassis": {"vendor": [{"prefix": "D.ll"}]}}`:                             "false",
		`{"chassis": {"vendor": [{"wildcard": "*ll*"}]}}`:                           "true",
		`{"chassis": {"vendor": [{"wildcard": "D\\*"}]}}`:                           "false",
		`{"product": {"name": [{"wildcard": "R\\*6*"}]}}`:                           "true",
		`{"chassis": {"vendor": [{"shellstyle": "Dell"}]}}`:                         "false",
		`{"chassis": {"vendor": [{"equals-ignore-case": "DELL INC."}]}}`:            "true",
		`{"chassis": {"vendor": [{"anything-but": ["HPE"]}]}}`:                      "true",
		`{"chassis": {"serial": [{"anything-but": ["X"]}]}}`:                        "false",
		`{"gpuDevices": {"vendor": [{"exists": false}]}}`:                           "true",
		`{"chassis": {"vendor": [{"exists": false}]}}`:                              "false",
		`{"chassis": {"vendor": "Dell Inc."}}`:                                      "chassis: vendor: put the values",
		`{"chassis": {"vendor": [{"suffix": "Inc."}]}}`:                             `chassis: vendor: "suffix" is no matcher`,
		`{}`:   "each of its objects must name a field",
		`Dell`: "it is not an object in JSON",
	} {
		var got string
		if matches, err := parseRule(text); err != nil {
			got = err.Error()
		} else {
			got = strconv.FormatBool(matches(facts))
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func FuzzRule(f *testing.F) {
	f.Add(`{"a": {"b": [1, {"wildcard": "x*"}, {"anything-but": [{"prefix": "y"}]}]}}`, `{"a": [{"b": {"c": 1}}, {"b": [[1]]}]}`)
	f.Fuzz(func(t *testing.T, text, attributes string) {
		var facts value
		matches, err := parseRule(text)
		if err != nil || json.Unmarshal([]byte(attributes), &facts) != nil {
			return
		}
		if matches(facts) != matches([]value{facts}) {
			t.Error("a list of one item matches otherwise than the item")
		}
	})
}
