package installtemplate

import (
	"net/netip"
	"strings"
	"testing"
	"text/template"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
)

func TestUsersTextStaysText(t *testing.T) {
	const image, disk = `/srv/a "b": {{ fail }} #ä.img`, `serial:A'B" \x: <&=>`
	text := Default(Options{ImageURL: image, Layer: image, ExtraAddress: netip.MustParseAddr("192.0.2.180")})
	var rendered strings.Builder
	data := map[string]any{"device_1": "02:00:5e:10:00:0a", "Hardware": map[string]any{"Disks": []string{disk}}}
	if err := template.Must(template.New("").Parse(text)).Execute(&rendered, data); err != nil {
		t.Fatal(err)
	}
	type action struct {
		Image       string
		Environment map[string]string
	}
	var got struct{ Tasks []struct{ Actions []action } }
	for _, stage := range []string{text, rendered.String()} {
		if err := yaml.Unmarshal([]byte(stage), &got); err != nil {
			t.Fatalf("%v in\n%s", err, stage)
		}
	}
	want := []action{
		{"image2disk", map[string]string{"IMG_URL": image, "DEST_DISK": disk, "DEFER_PARTITION_TABLE": "true"}},
		{"kubernetes-layer", map[string]string{"ARCHIVE_URL": image}},
		{"nocloud-seed", map[string]string{"EXTRA_ADDRESS": "192.0.2.180"}},
		{"commit-partitions", nil},
		{"reboot", nil},
	}
	if diff := cmp.Diff(want, got.Tasks[0].Actions); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
