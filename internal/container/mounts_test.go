package container

import (
	"slices"
	"strings"
	"testing"
)

func TestParseVolumes(t *testing.T) {
	got, err := ParseVolumes([]string{"/a:/x/y:z,ro", "/replaced:/x/", "named:/x:rw", "/anonymous"}, "/volumes")
	if want := []Mount{{"/volumes/named", "/x", false}, {"/a", "/x/y", true}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
	faulty := []string{"name", "/a:relative", "../up:/x", "/a:/b:ro:more"}
	_, err = ParseVolumes(faulty, "/volumes")
	for _, volume := range faulty {
		if err == nil || !strings.Contains(err.Error(), `"`+volume+`"`) {
			t.Errorf("%q is not in %v", volume, err)
		}
	}
}
