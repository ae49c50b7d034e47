// Package installtemplate writes the Tinkerbell template with which
// `create cluster` installs a node.
package installtemplate

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/ingot/ingot/internal/base/yamltext"
)

// Options is what differs from one group of nodes to the next.
type Options struct {
	// ImageURL is a URL, or a path on the admin machine.
	ImageURL string
	// Layer is the path of the Kubernetes layer, for an image that has none.
	Layer string
	// ReplacesKubernetes lets the layer go on an image that has an older one.
	ReplacesKubernetes bool
	// Data is the path of an archive of files that a node has had before.
	Data         string
	Bottlerocket bool
	// ExtraAddress is the API endpoint of a single control plane node. It may be zero.
	ExtraAddress netip.Addr
}

// The partition table goes last, so that an unfinished disk never boots. There is
// no global_timeout, since its clock would run on while Ingot is stopped. The js
// function's escapes are YAML's too.
const text = `version: "0.1"
name: install
tasks:
- name: install
  worker: "{{ .device_1 }}"
  actions:
  - name: write the image
    image: image2disk
    timeout: 3600
    environment:
      IMG_URL: %s
      DEST_DISK: "{{ index .Hardware.Disks 0 | js }}"
      DEFER_PARTITION_TABLE: "true"
%s  - name: write the first-boot settings
    image: %s
    timeout: 600
    environment:
      EXTRA_ADDRESS: %s
  - name: write the partition table
    image: commit-partitions
    timeout: 7200
  - name: reboot
    image: reboot
    timeout: 90
`

const noCloudSeed, bottlerocketSeed = "nocloud-seed", "bottlerocket-seed"

const layerText = `  - name: add Kubernetes
    image: kubernetes-layer
    timeout: 3600
    environment:
      ARCHIVE_URL: %s
`

const replacingText = `      REPLACE_KUBERNETES: "true"
`

const dataText = `  - name: restore the data
    image: node-data
    timeout: 86400
    environment:
      ARCHIVE_URL: %s
`

// Default returns the template. It is valid YAML before and after rendering.
func Default(options Options) string {
	layer, seed := "", noCloudSeed
	if options.Layer != "" {
		layer = fmt.Sprintf(layerText, yamltext.Quote(options.Layer))
	}
	if options.Layer != "" && options.ReplacesKubernetes {
		layer += replacingText
	}
	if options.Data != "" {
		layer += fmt.Sprintf(dataText, yamltext.Quote(options.Data))
	}
	if options.Bottlerocket {
		seed = bottlerocketSeed
	}
	extra, _ := options.ExtraAddress.MarshalText() // Empty for the zero Addr, and never an error.
	return fmt.Sprintf(text, yamltext.Quote(options.ImageURL), layer, seed, yamltext.Quote(string(extra)))
}

// IsForBottlerocket tells whether Default wrote the template for Bottlerocket.
func IsForBottlerocket(template string) bool {
	return strings.Contains(template, "image: "+bottlerocketSeed+"\n")
}

// IsDefault tells whether Default wrote the template.
func IsDefault(template string) bool {
	start, _, _ := strings.Cut(text, "%s")
	end := text[strings.LastIndex(text, "%s")+len("%s"):]
	return strings.HasPrefix(template, start) && strings.HasSuffix(template, end)
}
