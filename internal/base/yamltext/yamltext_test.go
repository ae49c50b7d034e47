package yamltext

import (
	"strings"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

func FuzzQuote(f *testing.F) {
	for _, text := range []string{"", "no", "0600", "a: b # c", "{{ 7*7 }}", "{% raw %}", `\x7b`, "x\n- y", "\"'\a\x7f", "é\u2028😀"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted := Quote(text)
		if strings.ContainsAny(quoted, "{\n") {
			t.Errorf("Quote(%q) = %s, with a brace or a line break", text, quoted)
		}
		var got struct{ Key string }
		if err := yaml.Unmarshal([]byte("key: "+quoted), &got); err != nil || got.Key != text && utf8.ValidString(text) {
			t.Errorf("Quote(%q) = %s, which reads back as %q, %v", text, quoted, got.Key, err)
		}
	})
}
