package bmc

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"slices"
	"strings"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
)

const dellBootSettings = `<SystemConfiguration><Component FQDD="%s">` +
	`<Attribute Name="ServerBoot.1#BootOnce">%s</Attribute><Attribute Name="ServerBoot.1#FirstBootDevice">VCD-DVD</Attribute>` +
	`</Component></SystemConfiguration>`

// overrideOnDell has an iDRAC boot its virtual CD, since to that Cd may mean a drive that the machine really has.
// It does nothing on a BMC that lacks Dell's action.
func (s *redfishSession) overrideOnDell(ctx context.Context, config bmcv1.BootDeviceConfig) (done bool, err error) {
	for _, member := range s.system.Links.ManagedBy {
		var manager struct {
			ID      string `json:"Id"`
			Actions struct{ Oem map[string]action }
		}
		if _, err := s.get(ctx, member.Path, &manager); err != nil {
			return false, s.explain(err)
		}
		for name, offered := range manager.Actions.Oem {
			if strings.HasSuffix(name, ".ImportSystemConfiguration") {
				return true, s.importBootSettings(ctx, offered.Target, manager.ID, config)
			}
		}
	}
	return false, nil
}

func (s *redfishSession) importBootSettings(ctx context.Context, target, manager string, config bmcv1.BootDeviceConfig) error {
	once := "Enabled"
	if config.Persistent {
		once = "Disabled"
	}
	request := struct {
		ShareParameters map[string][]string
		ImportBuffer    string
	}{map[string][]string{"Target": {"ALL"}}, fmt.Sprintf(dellBootSettings, html.EscapeString(manager), once)}
	header, _, err := s.send(ctx, http.MethodPost, target, request, "")
	if err != nil || header.Get("Location") == "" {
		return s.explain(err)
	}
	var task struct {
		TaskState, TaskStatus string
		Messages              []message
	}
	isOver, err := s.bmc.readBack(ctx, s.bmc.patience.power, func() (bool, error) {
		task.TaskState = ""
		_, err := s.get(ctx, header.Get("Location"), &task)
		return err == nil && !slices.Contains([]string{"New", "Pending", "Starting", "Running"}, task.TaskState), s.explain(err)
	})
	if err != nil || isOver && task.TaskStatus != "Critical" && task.TaskState != "Exception" {
		return err
	}
	words := task.TaskState
	if len(task.Messages) > 0 {
		words = task.Messages[0].Text
	}
	return s.bmc.fail(RequestIgnored, fmt.Sprintf("has not made its virtual CD the first boot device (%s)", s.bmc.quote(words)), overrideFix)
}
