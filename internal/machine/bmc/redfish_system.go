package bmc

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
)

// maxPages ends a list whose pages lead in a circle.
const maxPages = 100

// system is a ComputerSystem, or the settings object of one.
type system struct {
	// path is where it was read.
	path               string
	ETag               string `json:"@odata.etag"`
	ID                 string `json:"Id"`
	Name, Manufacturer string
	PowerState         string
	Boot               struct {
		boot
		Targets []string `json:"BootSourceOverrideTarget@Redfish.AllowableValues"`
	}
	VirtualMedia, EthernetInterfaces link
	Links                            struct{ ManagedBy []link }
	Settings                         struct{ SettingsObject link } `json:"@Redfish.Settings"`
	Actions                          struct {
		Reset resetAction `json:"#ComputerSystem.Reset"`
	}
}

func (c *redfishClient) readSystem(ctx context.Context, path string) (system, error) {
	read := system{path: path}
	etag, err := c.get(ctx, path, &read)
	read.ETag = cmp.Or(etag, read.ETag)
	return read, err
}

// list returns the members of the collection at next, which may be empty.
func (c *redfishClient) list(ctx context.Context, next string) (members []link, err error) {
	for pages := 0; next != "" && pages < maxPages; pages++ {
		var page struct {
			Members []link
			Next    string `json:"Members@odata.nextLink"`
		}
		if _, err := c.get(ctx, next, &page); err != nil {
			return nil, err
		}
		members = append(members, page.Members...)
		next = page.Next
	}
	return members, nil
}

// findSystem never chooses among Systems that could each be a machine, since the others may be machines that nobody listed.
func (c *redfishClient) findSystem(ctx context.Context) (system, error) {
	members, err := c.list(ctx, cmp.Or(c.root.Systems.Path, redfishRoot+"Systems"))
	if err != nil {
		return system{}, c.explain(err)
	}
	wanted := c.bmc.options().Redfish.SystemName
	if i := slices.IndexFunc(members, func(member link) bool { return member.name() == wanted }); i >= 0 {
		found, err := c.readSystem(ctx, members[i].Path)
		return found, c.explain(err)
	}
	var matches []system
	for _, member := range members {
		candidate, err := c.readSystem(ctx, member.Path)
		if hasStatus(err, http.StatusNotFound) {
			continue
		}
		if err != nil {
			return system{}, c.explain(err)
		}
		if wanted == "" || wanted == candidate.Name || wanted == candidate.ID {
			matches = append(matches, candidate)
		}
	}
	if len(matches) > 1 {
		// A GPU server lists its GPU board as a System too.
		matches = slices.DeleteFunc(matches, func(s system) bool { return s.Actions.Reset.Target == "" })
	}
	if len(matches) != 1 {
		return system{}, c.noOneSystem(members, wanted)
	}
	return matches[0], nil
}

// name returns the last part of the path.
func (l link) name() string {
	name := path.Base(l.Path)
	if plain, err := url.PathUnescape(name); err == nil {
		return plain
	}
	return name
}

func (c *redfishClient) noOneSystem(members []link, wanted string) error {
	var names []string
	for _, member := range members {
		names = append(names, member.name())
	}
	problem := "not exactly one of them can be switched"
	if wanted != "" {
		problem = fmt.Sprintf("not exactly one of them is %q", wanted)
	}
	return c.bmc.fail(Unsupported,
		fmt.Sprintf("has the systems [%s], and %s", c.bmc.quote(strings.Join(names, ", ")), problem),
		fmt.Sprintf("write the machine's in bmc_ip, as %s://%s%sSystems/NAME, "+
			"or in providerOptions.redfish.systemName of the Machine",
			c.endpoint.Scheme, authority(&c.endpoint), redfishRoot))
}
