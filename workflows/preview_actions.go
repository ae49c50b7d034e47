package workflows

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/installer/disk"
	"github.com/ingot/ingot/internal/installer/installtemplate"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

var (
	webURL      = regexp.MustCompile("https?://[^\\s\"'`,;|\\\\<>()\\]]+")
	commentLine = regexp.MustCompile(`(?m)^\s*#.*$`)
	// metadataSetting matches a setting of cloud-init with its value, which may be a list on the lines below.
	metadataSetting = regexp.MustCompile(`(metadata_urls|seedfrom)["']?: *(\[[^\]]*\]|.*(\n\s*- .*)*)|ds=nocloud\S*http\S*`)
)

// plannedAction is one that the machine would run.
type plannedAction struct {
	protocol.Action
	at installtemplate.Spot
}

func (a plannedAction) variable(name string) installtemplate.Spot {
	a.at.Variable = name
	return a.at
}

// checkTasks goes through the actions of the machine with that MAC.
func (p *preview) checkTasks(tasks []tinkv1.Task, mac string) {
	var actions []plannedAction
	for t, task := range tasks {
		if cmp.Or(task.AgentID, mac) != mac {
			p.fault(installtemplate.Spot{Task: t + 1}, fmt.Sprintf("task %q would run on %s, and not on the machine that is installed", task.Name, task.AgentID),
				`write worker: "{{.device_1}}"`)
			continue
		}
		p.Tasks = append(p.Tasks, task)
		for a, action := range task.Actions {
			actions = append(actions, plannedAction{orderOf(&task, &action), installtemplate.Spot{Task: t + 1, Action: a + 1}})
		}
	}
	for i, action := range actions {
		for _, fault := range action.Check() {
			p.actionFault(action, fault.Name, fault.Name+" "+fault.Problem, fault.Fix)
		}
		p.checkOrder(actions[:i], action, actions[i+1:])
		p.checkDevice(actions[:i], action)
		p.addFetched(action)
		p.addMentioned(action)
	}
	isSeed := func(a plannedAction) bool { return a.Builtin() == protocol.ActionSeed }
	for i, address := range p.Addresses {
		// With a seed on its disk, the OS can do without.
		if address.Use == installtemplate.Metadata && slices.ContainsFunc(actions, isSeed) {
			p.Addresses[i].Use = installtemplate.Written
		}
	}
	p.Addresses = slices.DeleteFunc(p.Addresses, func(a installtemplate.Address) bool { return strings.Contains(a.Target, unknown) })
	// An erased disk that could not be rendered is not known to be the wrong one.
	if slices.ContainsFunc(installtemplate.ErasedDisks(p.Tasks), func(name string) bool { return strings.Contains(name, unknown) }) {
		p.Tasks = nil
	}
}

func (p *preview) actionFault(action plannedAction, variable, problem, fix string) {
	p.fault(action.variable(variable), fmt.Sprintf("action %q: %s", action.Name, problem), fix)
}

// checkOrder finds an action that lacks the one before or after it on which it depends.
func (p *preview) checkOrder(earlier []plannedAction, action plannedAction, later []plannedAction) {
	switch action.Builtin() {
	case protocol.ActionSeed, protocol.ActionBottlerocketSeed, protocol.ActionLayer, protocol.ActionData, protocol.ActionCommit:
		if !slices.ContainsFunc(earlier, plannedAction.WritesImage) {
			p.actionFault(action, "", "no image has been written before it", "put an "+protocol.ActionImage+" action first")
		}
	case protocol.ActionImage, protocol.ActionOCIImage:
		commits := func(a plannedAction) bool { return a.Builtin() == protocol.ActionCommit }
		if action.Flag("DEFER_PARTITION_TABLE") && !slices.ContainsFunc(later, commits) {
			p.actionFault(action, "DEFER_PARTITION_TABLE", "the disk would never get its partition table",
				"leave out DEFER_PARTITION_TABLE, or add a "+protocol.ActionCommit+" action")
		}
	}
}

// checkDevice finds a kernel name that was written for another kind of machine, such as /dev/sda2 after an image on /dev/nvme0n1.
func (p *preview) checkDevice(earlier []plannedAction, action plannedAction) {
	variable := map[string]string{
		protocol.ActionWriteFile: destDisk, protocol.ActionArchive: destDisk, protocol.ActionExec: blockDevice, protocol.ActionKexec: blockDevice,
	}[action.Builtin()]
	target, _, err := disk.ParseDevice(action.Environment[variable])
	if err != nil || target.Kind != disk.KernelName {
		return
	}
	var written []string
	for _, other := range earlier {
		imaged, _, err := disk.ParseDevice(other.Environment[destDisk])
		// A program may have prepared any disk, and a name of another kind may mean this one.
		if other.RunsProgram() || other.WritesImage() && (err != nil || imaged.Kind != disk.KernelName || imaged == target) {
			return
		}
		if other.WritesImage() {
			written = append(written, imaged.String())
		}
	}
	if len(written) > 0 {
		p.actionFault(action, variable, fmt.Sprintf("%s is %s, and the image is on %s", variable, action.Environment[variable], strings.Join(written, " and ")),
			`write "{{ formatPartition (index .Hardware.Disks 0) N }}" for its partition N; name another disk by /dev/disk/by-id/`)
	}
}

// addFetched notes what Ingot would fetch for the action.
func (p *preview) addFetched(action plannedAction) {
	env := action.Environment
	address := installtemplate.Address{Spot: action.at, Use: installtemplate.Container, Target: action.WorkingImage()}
	switch action.Builtin() {
	case "":
	case protocol.ActionImage:
		address.Use, address.Variable, address.Target = installtemplate.DiskImage, "IMG_URL", env["IMG_URL"]
	case protocol.ActionOCIImage:
		address.Use, address.Variable = installtemplate.DiskImage, "IMG_URL"
		address.Target = "oci://" + strings.TrimPrefix(env["IMG_URL"], "oci://")
		address.Username, address.Password, address.SkipVerify = env["REGISTRY_USERNAME"], env["REGISTRY_PASSWORD"], action.Flag("SKIP_VERIFY")
	case protocol.ActionArchive, protocol.ActionLayer, protocol.ActionData:
		address.Use, address.Variable, address.Target = installtemplate.Archive, "ARCHIVE_URL", env["ARCHIVE_URL"]
		address.Checksum = strings.ToLower(env["TARFILE_CHECKSUM"])
	default:
		return
	}
	switch {
	case action.Builtin() == "" && address.Target != "", env[address.Variable] != "":
		p.Addresses = append(p.Addresses, address)
	case action.WritesImage(), action.Builtin() == protocol.ActionLayer, action.Builtin() == protocol.ActionData:
		// The agent is not told these, so its own check leaves them out.
		p.actionFault(action, address.Variable, address.Variable+" is not set", "add it to the action's environment")
	}
}

// addMentioned notes the URLs that the machine or its OS would call.
func (p *preview) addMentioned(action plannedAction) {
	add := func(variable string, use installtemplate.Use, urls []string) {
		for _, url := range urls {
			p.Addresses = append(p.Addresses, installtemplate.Address{Spot: action.variable(variable), Use: use, Target: url})
		}
	}
	if action.RunsProgram() {
		add("", installtemplate.Called, webURL.FindAllString(strings.Join(action.Command, " "), -1))
	}
	for _, name := range slices.Sorted(maps.Keys(action.Environment)) {
		if !action.RunsProgram() && name != "CONTENTS" && name != "CMD_LINE" {
			continue
		}
		text := commentLine.ReplaceAllString(action.Environment[name], "")
		for _, setting := range metadataSetting.FindAllString(text, -1) {
			urls := webURL.FindAllString(setting, -1)
			if len(urls) == 0 && strings.HasPrefix(setting, "metadata_urls") && !strings.ContainsAny(setting, "$") && !strings.Contains(setting, unknown) {
				p.actionFault(action, name, "metadata_urls holds no URL", "give this host's address and the metadata service's port, as in http://192.168.1.5:50061")
			}
			add(name, installtemplate.Metadata, urls)
		}
		use := installtemplate.Written
		if action.RunsProgram() && name == "CMD_LINE" {
			use = installtemplate.Called
		}
		add(name, use, webURL.FindAllString(metadataSetting.ReplaceAllString(text, ""), -1))
	}
}
