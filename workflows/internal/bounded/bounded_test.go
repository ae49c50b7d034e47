package bounded

import (
	"runtime"
	"strings"
	"testing"
)

func TestRunawayTemplatesAreRefusedInLittleMemory(t *testing.T) {
	const spent = "loops too often or builds too large"
	for _, test := range []struct{ text, want string }{
		{`{{range 999999999999}}{{end}}`, spent},
		{`{{range 999999999999}}{{continue}}{{end}}`, spent},
		{`{{if false}}{{else}}{{with 1}}{{range 9999}}{{range 9999}}{{end}}{{end}}{{end}}{{end}}`, spent},
		{`{{define "a"}}{{template "a"}}{{template "a"}}{{end}}{{template "a"}}`, spent},
		{`{{until 9999999999}}`, spent},
		{`{{untilStep 0 -9999999999 -1}}`, spent},
		{`{{seq 1 9999999999}}`, spent},
		{`{{repeat 9999999999 "x"}}`, spent},
		{`{{nindent 9999999999 "x"}}`, spent},
		{`{{$s := repeat 99999 "x"}}{{replace "" $s $s}}`, spent},
		{`{{$s := repeat 99999 "x"}}{{regexReplaceAll "" $s $s}}`, spent},
		{`{{$s := repeat 99999 "x"}}{{wrapWith 1 $s $s}}`, spent},
		{`{{join (repeat 99999 "x") (until 99999)}}`, spent},
		{`{{split "" (repeat 999999 "xxxxx")}}`, spent},
		{`{{uniq (until 99999)}}`, spent},
		{`{{printf (repeat 9999 "%999999[1]d") 1}}`, spent},
		{`{{printf (repeat 9999 "%[1]s") (repeat 999999 "x")}}`, spent},
		{`{{$s := "x"}}{{range 64}}{{$s = print $s $s}}{{end}}`, spent},
		{`{{$s := "\\"}}{{range 64}}{{$s = js $s}}{{end}}`, spent},
		{`{{$l := list}}{{range 64}}{{$l = list $l $l}}{{end}}{{$l}}`, spent},
		{`{{$d := dict}}{{set $d "self" $d}}`, `function "set" not defined`},
		{`{{genPrivateKey "rsa"}}`, `function "genPrivateKey" not defined`},
		{`{{env "HOME"}}`, `function "env" not defined`},
		{`{{toll -1}}`, `function "toll" not defined`},
		{`{{range 999999}}0123456789{{end}}`, "renders to more than 256 KiB"},
		{strings.Repeat("x", MaxText+1), "longer than 256 KiB"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Execute(test.text, nil)
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.80s: got %v, want %q", test.text, err, test.want)
		}
		if megabytes := (after.TotalAlloc - before.TotalAlloc) >> 20; megabytes > 200 {
			t.Errorf("%.80s: allocated %d MiB in all", test.text, megabytes)
		}
	}
}

func TestOrdinaryTemplatesAreUnchanged(t *testing.T) {
	script := strings.Repeat("echo a line of a long script\n", 4000)
	data := map[string]any{"disks": []string{"/dev/sda", "/dev/sdb"}, "script": script, "none": nil}
	for text, want := range map[string]string{
		``: "",
		`{{range $i, $d := .disks}}{{if $i}},{{else}}>{{end}}{{base $d}}{{end}}`: ">sda,sdb",
		`{{define "n"}}[{{.}}]{{end}}{{range until 2}}{{template "n" .}}{{end}}`: "[0][1]",
		`{{printf "%s%02d" (first .disks) 1}} {{join "+" .disks | quote}}`:       `/dev/sda01 "/dev/sda+/dev/sdb"`,
		`{{.none | default "x"}} {{seq 8000 8002}} {{(dict "a" 1).a}}`:           "x 8000 8001 8002 1",
		`{{.script | replace "echo" "true" | indent 8 | len}}`:                   "148008",
		`{{range 5000}}{{$_ := add . 1}}{{end}}done`:                             "done",
	} {
		if got, err := Execute(text, data); err != nil || string(got.Text) != want {
			t.Errorf("%s: got %q, %v, want %q", text, got.Text, err, want)
		}
	}
}

func FuzzExecute(f *testing.F) {
	f.Add(`{{define "a"}}{{.}}{{end}}{{range until 3}}{{template "a" (list . "x")}}{{else}}{{end}}`)
	f.Add(`{{block "b" .}}{{with $x := repeat 3 "a"}}{{printf "%5s" $x}}{{end}}{{end}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if got, _ := Execute(text, nil); len(got.Text) > MaxText {
			t.Errorf("got %d bytes", len(got.Text))
		}
	})
}
