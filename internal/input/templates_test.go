package input

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/installer/installtemplate"
	"github.com/ingot/ingot/workflows"
)

func TestATemplateMustEraseTheRowsDisk(t *testing.T) {
	const rows = `'{{ index .Hardware.Disks 0 }}'`
	image := func(disk string) string {
		return "{name: " + fmt.Sprintf("a%x", disk) + ", image: quay.example/image2disk:v1, environment: {IMG_URL: /a.img, DEST_DISK: " + disk + "}}"
	}
	for name, test := range map[string]struct {
		row, task string
		refused   bool
	}{
		"the row's disk":       {"/dev/nvme0n1", "actions: [" + image(rows) + "]", false},
		"the same name":        {"/dev/sda", "actions: [" + image("/dev/sda") + "]", false},
		"the only disk":        {"auto", "actions: [" + image("/dev/sda") + "]", false},
		"a second disk too":    {"/dev/sdb", "actions: [" + image("/dev/sda") + ", " + image("/dev/sdb") + "]", false},
		"another disk":         {"/dev/nvme0n1", "actions: [" + image("/dev/sda") + "]", true},
		"another by the task":  {"/dev/nvme0n1", "environment: {DEST_DISK: /dev/sda, IMG_URL: a}, actions: [{name: a, image: oci2disk}]", true},
		"another by a default": {"/dev/nvme0n1", "actions: [" + image(`'{{ default "/dev/sda" "" }}'`) + "]", true},
		"another after a wait": {"/dev/nvme0n1", "actions: [{name: a, image: waitdaemon, environment: {IMAGE: wipe-disk, DEST_DISK: /dev/sda}}]", true},
		"only a boot of the row's": {
			"/dev/nvme0n1", "actions: [" + image("/dev/sda") + ", {name: b, image: kexec, environment: {FS_TYPE: ext4, BLOCK_DEVICE: " + rows + "}}]", true,
		},
	} {
		template := "tasks: [{name: t, worker: '{{.device_1}}', " + test.task + "}]"
		for form, file := range map[string]string{
			"override": clusterYAML(group{1, controlPlane.selector + "\n  templateOverride: |\n    " + template}),
			"config": clusterYAML(group{1, controlPlane.selector + "\n  templateRef: {name: own}"}) +
				head + "kind: TinkerbellTemplateConfig\nmetadata: {name: own}\nspec: {template: {" + template + "}}\n",
		} {
			writeFiles(t, file, strings.Replace(hardwareCSV("type=cp"), "/dev/sda", test.row, 1))
			_, findings := Load("c.yaml", "h.csv", Options{Preview: workflows.Preview})
			namesBoth := len(findings) > 0 && strings.Contains(findings[0].Problem, "/dev/sda") && strings.Contains(findings[0].Problem, test.row)
			if findings.HasErrors() != test.refused || namesBoth != test.refused {
				t.Errorf("%s, as %s: got %v, want refused to be %t", name, form, findings, test.refused)
			}
		}
	}
}

const soundTemplate = `tasks:
- name: install
  worker: "{{.device_1}}"
  actions:
  - name: write
    image: image2disk
    environment:
      IMG_URL: http://192.0.2.5/os.gz
      DEST_DISK: "{{ index .Hardware.Disks 0 }}"
  - name: motd
    image: writefile
    environment:
      DEST_DISK: "{{ formatPartition (index .Hardware.Disks 0) 2 }}"
      FS_TYPE: ext4
      DEST_PATH: /etc/motd
      UID: "0"
      GID: "0"
      MODE: "0644"
      DIRMODE: "0755"
      CONTENTS: |
        first line
        hello
  - name: seed
    image: nocloud-seed
  - name: restart
    image: reboot
`

// bothForms returns a cluster file with the template as a templateOverride, and one with it as a TinkerbellTemplateConfig.
func bothForms(template string) []string {
	indented := "\n    " + strings.ReplaceAll(template, "\n", "\n    ")
	return []string{
		clusterYAML(group{1, controlPlane.selector + "\n  templateOverride: |" + indented}),
		clusterYAML(group{1, controlPlane.selector + "\n  templateRef: {name: own}"}) +
			head + "kind: TinkerbellTemplateConfig\nmetadata: {name: own}\nspec:\n  template:" + indented,
	}
}

func TestEachFaultOfATemplateIsReportedAtItsLine(t *testing.T) {
	// Each wanted finding is a part of its line in the file, and a part of its text.
	for name, test := range map[string]struct {
		changes []string
		want    [][2]string
	}{
		"none":           {},
		"the user data":  {changes: []string{"hello", "{{ .hardware.spec.userData | b64enc }}"}},
		"a nested field": {[]string{"hello", "{{ (index .Hardware.Interfaces 0).DHCP.Mac }}"}, [][2]string{{"DHCP.Mac", "did you mean MAC?"}}},
		"a second disk":  {[]string{"Disks 0 }}", "Disks 1 }}"}, [][2]string{{"Disks 1", "for the machine at h.csv:2"}}},
		"a function":     {[]string{"formatPartition", "formatPartiton"}, [][2]string{{"Partiton", "did you mean formatPartition?"}}},
		"a key":          {[]string{"device_1", "device1"}, [][2]string{{"device1", "did you mean device_1?"}}},
		"a condition":    {[]string{"hello", "{{ if .Hardware.Disk }}a{{ end }}"}, [][2]string{{"template", "did you mean Disks?"}}},
		"three at once": {
			[]string{"Disks 0 }}", "Disk 0 }}", "hello", "{{ .hardwar }}", `"0644"`, "rw"},
			[][2]string{{"Disk 0", "did you mean Disks?"}, {"hardwar ", "did you mean"}, {"MODE: rw", `MODE is "rw"`}},
		},
		"a missing variable": {[]string{"      FS_TYPE: ext4\n", ""}, [][2]string{{"name: motd", "FS_TYPE is not set"}}},
		"no image URL":       {[]string{"IMG_URL", "IMAGE_URL"}, [][2]string{{"name: write", "IMG_URL is not set"}}},
		"a partition":        {[]string{"Disks 0 }}", "Disks 0 }}2"}, [][2]string{{"}}2", "/dev/sda2 is a partition"}}},
		"another's partition": {
			[]string{"{{ formatPartition (index .Hardware.Disks 0) 2 }}", "/dev/vda2"}, [][2]string{{"/dev/vda2", "the image is on /dev/sda"}},
		},
		"a step after the last": {[]string{"nocloud-seed", "poweroff"}, [][2]string{{"name: restart", `action "restart" never runs`}}},
		"a name twice":          {[]string{"name: seed", "name: 'motd'"}, [][2]string{{"'motd'", "used twice"}}},
		"a bad image":           {[]string{"nocloud-seed", "Not An Image"}, [][2]string{{"name: seed", "Not An Image"}}},
		"another worker":        {[]string{"{{.device_1}}", "02:00:00:00:00:99"}, [][2]string{{"name: install", "would run on 02:00:00:00:00:99"}}},
		"a seed with no image":  {[]string{"image2disk", "wipe-disk"}, [][2]string{{"name: seed", "no image has been written"}}},
		"no partition table": {
			[]string{"      IMG_URL", "      DEFER_PARTITION_TABLE: 'true'\n      IMG_URL"}, [][2]string{{"DEFER", "commit-partitions"}},
		},
		"placeholders": {[]string{"hello", "metadata_urls: [<admin-machine-ip>]"}, [][2]string{{"CONTENTS", "holds no URL"}}},
	} {
		for _, file := range bothForms(strings.NewReplacer(test.changes...).Replace(soundTemplate)) {
			writeFiles(t, file, hardwareCSV("type=cp"))
			_, findings := Load("c.yaml", "h.csv", Options{Preview: workflows.Preview})
			if len(findings) != len(test.want) {
				t.Errorf("%s: got %v, want %q", name, findings, test.want)
				continue
			}
			for i, f := range findings {
				line := strings.Split(file, "\n")[f.Line-1]
				if f.Severity != finding.Error || !strings.Contains(line, test.want[i][0]) || !strings.Contains(f.String(), test.want[i][1]) {
					t.Errorf("%s: got %v at %q, want %q", name, f, line, test.want[i])
				}
			}
		}
	}
}

func TestOnlyAMachineThatIsTakenMustSuitTheTemplate(t *testing.T) {
	file := bothForms(strings.Replace(soundTemplate, "hello", "{{ .hardware.metadata.labels.rack }}", 1))[1]
	for _, test := range []struct {
		labels []string
		want   string
	}{
		{[]string{"type=cp|rack=a", "type=other"}, "[]"},
		{[]string{"type=cp|rack=a", "type=cp"}, "warning"},
		{[]string{"type=cp", "type=cp|rack=a"}, "error"},
	} {
		writeFiles(t, file, hardwareCSV(test.labels...))
		if _, findings := Load("c.yaml", "h.csv", Options{Preview: workflows.Preview}); len(findings) > 1 || !strings.Contains(fmt.Sprint(findings), test.want) {
			t.Errorf("%q: got %v, want %s", test.labels, findings, test.want)
		}
	}
	if _, findings := Load("c.yaml", "", Options{Preview: workflows.Preview}); len(findings) != 1 || findings.HasErrors() {
		t.Errorf("with no rows: got %v, want a warning", findings)
	}
}

func TestAStoredTemplateIsRenderedForTheStoredHardware(t *testing.T) {
	for _, text := range bothForms(strings.Replace(soundTemplate, "hello", "{{ index .Hardware.Disks 1 }}", 1)) {
		writeFiles(t, text, hardwareCSV("type=cp"))
		known, _ := hardware.ReadFile("h.csv")
		known[0].Line = 0
		file, _ := clusterfile.ReadFile("c.yaml")
		documents, err := file.Documents()
		if err != nil {
			t.Fatal(err)
		}
		object := known[0].Hardware()
		options := Options{Known: known, Preview: workflows.Preview, HardwareNamed: func(string) *tinkv1.Hardware { return object }}
		for _, wantErrors := range []int{1, 0} {
			stored, findings := clusterfile.ReadStored(documents, file.Attachments)
			if _, findings = Check(stored, findings, "", options); findings.Count(finding.Error) != wantErrors {
				t.Errorf("with %d disks: got %v", len(object.Spec.Disks), findings)
			}
			object.Spec.Disks = append(object.Spec.Disks, tinkv1.Disk{Device: "/dev/sdb"})
		}
	}
}

func TestATemplatesAddressesAreFoundWithTheirUse(t *testing.T) {
	template := strings.NewReplacer(
		"first line", "# see http://comment.example/\n        proxy: http://proxy.example:3128",
		"hello", "metadata_urls:\n        - http://192.0.2.6:50061\n        - 'http://192.0.2.7:50061'",
		"nocloud-seed", "tools.example/fetch:v1\n    command: [get, 'http://192.0.2.8/a.sh']",
	).Replace(soundTemplate)
	writeFiles(t, bothForms(template)[1], hardwareCSV("type=cp"))
	files, findings := Load("c.yaml", "h.csv", Options{Preview: workflows.Preview})
	got := map[string]installtemplate.Use{}
	for _, address := range files.Addresses {
		got[address.Target] = address.Use
	}
	want := map[string]installtemplate.Use{
		"http://192.0.2.5/os.gz": installtemplate.DiskImage, "tools.example/fetch:v1": installtemplate.Container,
		"http://192.0.2.6:50061": installtemplate.Metadata, "http://192.0.2.7:50061": installtemplate.Metadata,
		"http://192.0.2.8/a.sh": installtemplate.Called, "http://proxy.example:3128": installtemplate.Written,
	}
	if !maps.Equal(got, want) || len(findings) > 0 {
		t.Errorf("got %v and %v, want %v", got, findings, want)
	}
}
