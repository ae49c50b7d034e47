package migration

import (
	"slices"
	"testing"

	"sigs.k8s.io/yaml"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

func TestInstallsThatAnEarlierReleaseNoted(t *testing.T) {
	const notes = `ingot/installs: "a/1 b/1", ingot/erased-disk: "/dev/sda=/dev/disk/by-id/x=y /dev/sdb =/dev/disk/by-id/z"`
	own := []tinkv1.Install{
		{Device: "/dev/sdb", Drive: "/dev/disk/by-id/z"},
		{ID: "a/1", Device: "/dev/sda", Drive: "/dev/disk/by-id/x=y", Finished: true},
		{ID: "b/1", Device: "/dev/sda", Drive: "/dev/disk/by-id/x=y", Finished: true},
	}
	writer := func(manager, day string) string {
		return `managedFields: [{manager: ` + manager + `, time: "2026-01-` + day + `T00:00:00Z", fieldsV1: ` +
			`{"f:metadata": {"f:annotations": {"f:ingot/installs": {}, "f:ingot/erased-disk": {}}}}}]`
	}
	applied := func(uid string) string {
		return `, kubectl.kubernetes.io/last-applied-configuration: '{"metadata": {"uid": "` + uid + `", "annotations": ` +
			`{"ingot/installs": "a/1", "ingot/erased-disk": "/dev/sdb =/dev/disk/by-id/z"}}}'`
	}
	for name, test := range map[string]struct {
		annotation, metadata string
		want                 []tinkv1.Install
	}{
		"in a state folder":               {want: own},
		"in a cluster":                    {metadata: writer("ingot", "03"), want: own},
		"under a later server-side apply": {metadata: writer("before-first-apply", "03"), want: own},
		"applied to the same store":       {annotation: applied("here"), want: own},
		"applied from another store":      {annotation: applied("there"), want: own[2:]},
		"created by kubectl":              {metadata: writer("kubectl-create", "02")},
		"restored with its managedFields": {metadata: writer("ingot", "01")},
	} {
		var hardware tinkv1.Hardware
		text := `{spec: {disks: [{device: /dev/sda}]}, metadata: {uid: here, creationTimestamp: "2026-01-02T00:00:00Z", ` +
			`annotations: {` + notes + test.annotation + `}, ` + test.metadata + `}}`
		if err := yaml.Unmarshal([]byte(text), &hardware); err != nil {
			t.Fatal(err)
		}
		if got := installsOf(&hardware); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
		hardware.Status.Installs = test.want
		if got := installsOf(&hardware); !slices.Equal(got, test.want) {
			t.Errorf("%s, half moved: got %+v, want %+v", name, got, test.want)
		}
	}
}
