package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/cluster/render"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/installer/installtemplate"
)

func TestAnImageIsKnownByItsContent(t *testing.T) {
	for name, test := range map[string]struct {
		// recorded is false for a cluster of the first release.
		recorded, oldIsGone bool
		path, content       string
		isNew               bool
	}{
		"moved":                          {true, true, "moved/w.img", "a", false},
		"renamed":                        {true, true, "old/other.img", "a", false},
		"built anew":                     {true, false, "old/w.img", "b", true},
		"moved and built anew":           {true, true, "moved/w.img", "b", true},
		"deleted since":                  {true, true, "old/w.img", "", false},
		"unrecorded and moved":           {false, true, "moved/w.img", "a", false},
		"unrecorded and copied":          {false, false, "moved/w.img", "a", false},
		"unrecorded with another folder": {false, false, "moved/w.img", "b", true},
		"unrecorded with another name":   {false, true, "old/other.img", "b", true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			save := func(path, content string) string {
				path = filepath.Join(dir, path)
				if content != "" {
					must(t, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(diskImage(content)), 0o600))
				}
				return path
			}
			old := save("old/w.img", "a")
			s := running(t, "/w.img", old)
			stored := &s.templates[1].Spec
			stored.Template.Spec.TemplateOverride = installtemplate.Default(installtemplate.Options{ImageURL: old})
			if test.recorded {
				stored.Origin.ImageDigest = fileDigest(t.Context(), old)
			}
			if test.oldIsGone {
				must(t, os.Remove(old))
			}
			plan := planFor(t, s, clusterfile.Choices{}, "/w.img", save(test.path, test.content))
			workers := plan.groups[1]
			workers.image = groupImage{content: fileDigest(t.Context(), workers.OSImageURL)}
			refusals := plan.recognizeImage(t.Context(), Sources{Images: image.NewCache(t.TempDir())}, workers)
			isNew := slices.Contains(workers.changedSettings(), render.ImageSetting)
			if isNew != test.isNew || len(refusals) > 0 {
				t.Errorf("it counts as new: %t, want %t; %v", isNew, test.isNew, refusals)
			}
		})
	}
}

// diskImage returns a disk with an MBR, and a partition full of one letter.
func diskImage(letter string) string {
	const entry = "\x00\x00\x00\x00\x83\x00\x00\x00\x00\x08\x00\x00\x00\x08\x00\x00"
	table := fmt.Sprint(strings.Repeat("\x00", 446), entry, strings.Repeat("\x00", 48), "\x55\xaa")
	return table + strings.Repeat("\x00", 1<<20-len(table)) + strings.Repeat(letter, 1<<20)
}
