package input

import (
	"strings"
	"testing"
)

func TestATemplateMustEraseTheRowsDisk(t *testing.T) {
	const rows = `'{{ index .Hardware.Disks 0 }}'`
	image := func(disk string) string {
		return "{name: a, image: quay.example/image2disk:v1, environment: {DEST_DISK: " + disk + "}}"
	}
	for name, test := range map[string]struct {
		row, task string
		refused   bool
	}{
		"the row's disk":      {"/dev/nvme0n1", "actions: [" + image(rows) + "]", false},
		"the same name":       {"/dev/sda", "actions: [" + image("/dev/sda") + "]", false},
		"the only disk":       {"auto", "actions: [" + image("/dev/sda") + "]", false},
		"a second disk too":   {"/dev/sdb", "actions: [" + image("/dev/sda") + ", " + image("/dev/sdb") + "]", false},
		"another disk":        {"/dev/nvme0n1", "actions: [" + image("/dev/sda") + "]", true},
		"another by the task": {"/dev/nvme0n1", "environment: {DEST_DISK: /dev/sda}, actions: [{name: a, image: oci2disk}]", true},
		"only a file on the row's": {
			"/dev/nvme0n1", "actions: [" + image("/dev/sda") + ", {name: b, image: writefile, environment: {DEST_DISK: " + rows + "}}]", true,
		},
	} {
		template := "tasks: [{name: t, worker: '{{.device_1}}', " + test.task + "}]"
		for form, file := range map[string]string{
			"override": clusterYAML(group{1, controlPlane.selector + "\n  templateOverride: |\n    " + template}),
			"config": clusterYAML(group{1, controlPlane.selector + "\n  templateRef: {name: own}"}) +
				head + "kind: TinkerbellTemplateConfig\nmetadata: {name: own}\nspec: {template: {" + template + "}}\n",
		} {
			writeFiles(t, file, strings.Replace(hardwareCSV("type=cp"), "/dev/sda", test.row, 1))
			_, findings := Load("c.yaml", "h.csv", Options{})
			namesBoth := len(findings) > 0 && strings.Contains(findings[0].Problem, "/dev/sda") && strings.Contains(findings[0].Problem, test.row)
			if findings.HasErrors() != test.refused || namesBoth != test.refused {
				t.Errorf("%s, as %s: got %v, want refused to be %t", name, form, findings, test.refused)
			}
		}
	}
}
