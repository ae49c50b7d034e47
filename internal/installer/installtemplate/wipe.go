package installtemplate

import (
	"cmp"
	"fmt"
	"strings"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/base/yamltext"
)

// The erasing has no time-out, since a large disk may take a day.
const (
	wipeText = `version: "0.1"
name: wipe
tasks:
- name: wipe
  worker: "{{ .device_1 }}"
  actions:
%s  - name: switch off
    image: poweroff
`
	wipeActionText = `  - name: erase disk %d
    image: wipe-disk
    environment:
      DEST_DISK: %s
      INSTALLED_BY: %s
`
)

// Wipe returns the template that fills the disks of these installs with zeros, and switches the machine off.
func Wipe(installs []tinkv1.Install) string {
	var actions strings.Builder
	for i, install := range installs {
		fmt.Fprintf(&actions, wipeActionText, i+1, yamltext.Quote(DiskOf(install)), yamltext.Quote(string(install.Workflow())))
	}
	return fmt.Sprintf(wipeText, actions.String())
}

// DiskOf returns the surest name of the disk that an install is on.
func DiskOf(install tinkv1.Install) string { return cmp.Or(install.Drive, install.Device, "auto") }
