package metadata

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

func instanceOf(hardware *tinkv1.Hardware) tinkv1.MetadataInstance {
	return ptr.Deref(ptr.Deref(hardware.Spec.Metadata, tinkv1.HardwareMetadata{}).Instance, tinkv1.MetadataInstance{})
}

// nic returns the interface with the caller's address, or else the first that has a MAC.
func (c caller) nic() (found tinkv1.DHCP) {
	for _, nic := range c.hardware.Spec.Interfaces {
		if nic.DHCP != nil && (found.MAC == "" || nic.DHCP.IP != nil && nic.DHCP.IP.Address == c.address.String()) {
			found = *nic.DHCP
		}
	}
	return found
}

// facts returns the values under meta-data by path. None ends with a line break,
// which would make it a list to cloud-init.
func (c caller) facts() map[string]string {
	instance := instanceOf(c.hardware)
	system := ptr.Deref(instance.OperatingSystem, tinkv1.MetadataInstanceOperatingSystem{})
	facility := ptr.Deref(ptr.Deref(c.hardware.Spec.Metadata, tinkv1.HardwareMetadata{}).Facility, tinkv1.MetadataFacility{})
	firstAddress := func(family int64, public ...bool) string {
		for _, ip := range instance.Ips {
			if ip != nil && cmp.Or(ip.Family, 4) == family && slices.Contains(public, ip.Public) {
				return ip.Address
			}
		}
		return ""
	}
	hostname := cmp.Or(instance.Hostname, c.nic().Hostname, c.hardware.Name)
	facts := map[string]string{
		// cloud-init takes a service with an empty id for absent.
		"instance-id": cmp.Or(instance.ID, c.hardware.Name),
		"hostname":    hostname, "local-hostname": hostname,
		"local-ipv4":  cmp.Or(firstAddress(4, false), c.address.String()),
		"public-ipv4": firstAddress(4, true), "public-ipv6": firstAddress(6, true, false),
		"plan": facility.PlanSlug, "facility": facility.FacilityCode, "tags": strings.Join(instance.Tags, "\n"), "iqn": "",
		"operating-system/slug": system.Slug, "operating-system/distro": system.Distro,
		"operating-system/version": system.Version, "operating-system/image_tag": system.ImageTag,
		"operating-system/license_activation/state": "",
	}
	var keys []string
	for i, key := range instance.SSHKeys {
		keys = append(keys, fmt.Sprintf("%d=key-%d", i, i))
		facts[fmt.Sprintf("public-keys/%d/openssh-key", i)] = strings.TrimSpace(key)
	}
	facts["public-keys"] = strings.Join(keys, "\n")
	return facts
}

// factOf returns a value, or a folder's children one to a line, with a slash after each that is a folder.
func factOf(r *http.Request, from caller) (string, error) {
	wanted := strings.TrimSuffix(r.URL.Path, "/")
	children := []string{}
	if wanted == version {
		children = append(children, "user-data")
	}
	facts := from.facts()
	for name, value := range facts {
		path := version + "/meta-data/" + name
		if path == wanted {
			return value, nil
		}
		if rest, inside := strings.CutPrefix(path, wanted+"/"); inside {
			children = append(children, strings.SplitAfter(rest, "/")[0])
		}
	}
	if len(children) == 0 {
		return "", notFound("there is no such entry")
	}
	slices.Sort(children)
	// public-keys has a listing of its own, and is a folder only when there are keys.
	children = slices.DeleteFunc(children, func(child string) bool { return child == "public-keys" && facts[child] != "" })
	return strings.Join(slices.Compact(children), "\n"), nil
}

// storageOf returns the disk layout that the rootio action applies.
func storageOf(_ *http.Request, from caller) (string, error) {
	storage := cmp.Or(instanceOf(from.hardware).Storage.DeepCopy(), &tinkv1.MetadataInstanceStorage{})
	for _, filesystem := range storage.Filesystems {
		if filesystem != nil && filesystem.Mount != nil {
			// Files may hold secrets, and this answer is given at any time.
			filesystem.Mount.Files = nil
		}
	}
	text, err := json.Marshal(tinkv1.HardwareSpec{Metadata: &tinkv1.HardwareMetadata{Instance: &tinkv1.MetadataInstance{Storage: storage}}})
	return string(text), err
}
