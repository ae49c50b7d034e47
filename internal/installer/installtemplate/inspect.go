package installtemplate

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/yamltext"
	"github.com/ingot/ingot/internal/installer/disk"
)

// erasers are the actions, ours and Tinkerbell's, that replace all that their DEST_DISK holds.
var erasers = []string{"image2disk", "oci2disk", "qemuimg2disk", "wipe-disk"}

// ErasedDisks returns the disks that the tasks erase, by the names that they give them.
func ErasedDisks(tasks []tinkv1.Task) (disks []string) {
	for _, task := range tasks {
		for _, action := range task.Actions {
			image := shortName(action.Image)
			if image == "waitdaemon" {
				image = shortName(cmp.Or(action.Environment["IMAGE"], task.Environment["IMAGE"]))
			}
			for _, name := range disk.Names(cmp.Or(action.Environment["DEST_DISK"], task.Environment["DEST_DISK"])) {
				if slices.Contains(erasers, image) && name != "" && !slices.Contains(disks, name) {
					disks = append(disks, name)
				}
			}
		}
	}
	return disks
}

// shortName returns the last element of an image's name, without tag or digest.
func shortName(image string) string {
	image, _, _ = strings.Cut(image, "@")
	image, _, _ = strings.Cut(path.Base(image), ":")
	return image
}

var imageLine = regexp.MustCompile(`(?m)^ +IMG_URL: (".*")$`)

// ImageOf returns the image of a template that Default wrote, or "".
func ImageOf(template string) string {
	line := imageLine.FindStringSubmatch(template)
	if line == nil {
		return ""
	}
	image, _ := strconv.Unquote(line[1]) // Default's quotes are Go's too.
	return image
}

// WithImage returns a template that Default wrote, with another name for its image.
func WithImage(template, image string) string {
	return strings.Replace(template, yamltext.Quote(ImageOf(template)), yamltext.Quote(image), 1)
}

var layerLine = regexp.MustCompile(`(?m)image: kubernetes-layer\n.*\n.*\n +ARCHIVE_URL: (".*")$`)

// LayerOf returns the layer of a template that Default wrote, or "", and whether that replaces the image's own Kubernetes.
func LayerOf(template string) (path string, replaces bool) {
	if line := layerLine.FindStringSubmatch(template); line != nil {
		path, _ = strconv.Unquote(line[1]) // Default's quotes are Go's too.
	}
	return path, strings.Contains(template, replacingText)
}
