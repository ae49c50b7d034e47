package container

import (
	"path/filepath"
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

func FuzzParseVolumes(f *testing.F) {
	f.Add("/a:/x/y:z,ro named:/x/../y /anonymous ..:/x")
	f.Fuzz(func(t *testing.T, volumes string) {
		mounts, _ := ParseVolumes(strings.Fields(volumes), "/volumes")
		for i, m := range mounts {
			if !filepath.IsAbs(m.Target) || i > 0 && mounts[i-1].Target >= m.Target {
				t.Errorf("got the mounts %v", mounts)
			}
			if filepath.Dir(m.Source) != "/volumes" && !strings.Contains(volumes, m.Source+":") {
				t.Errorf("%s is neither a named volume nor a path that was given", m.Source)
			}
		}
	})
}
