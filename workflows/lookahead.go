package workflows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"sync"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/image"
	"github.com/ingot/ingot/internal/image/layer"
	"github.com/ingot/ingot/internal/installer/drivers"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

// inspecting has a rack's machines take turns, since each look into an image holds megabytes of it.
var inspecting sync.Mutex

// lookAhead refuses an image with which the rest of the task, or the installed OS, is sure to fail. The agent has
// not written yet, so the machine keeps what it has. What cannot be read, or may yet change, is never held against an image.
func (sup supplier) lookAhead(ctx context.Context, s session, url string, machine protocol.ImageRequest, isMirror bool) error {
	earlier, later, err := s.otherActions()
	if err != nil {
		return err
	}
	if isMirror && slices.ContainsFunc(later, protocol.Action.Erases) {
		return refusef("%v", protocol.ErrMirrorNotLast)
	}
	if err := sup.fetchArchives(ctx, later, machine.Architecture); err != nil {
		return err
	}
	if sup.PackedImage == nil {
		return nil
	}
	packed, found := sup.PackedImage(url)
	if !found {
		return nil
	}
	if isMirror {
		if err := image.CheckMirror(packed); err != nil {
			return refusef("%v. The disks are left as they are", err)
		}
	}
	inspecting.Lock()
	defer inspecting.Unlock()
	var fault error
	err = image.Inspect(packed, func(contents *image.Contents) { fault = checkContents(contents, earlier, later, machine) })
	if err != nil || fault == nil {
		// An image that cannot be read through is not refused on a guess.
		return nil
	}
	return refusef("%v. The disk is left as it is", fault)
}

// otherActions returns the task's actions before and after the running one.
func (s session) otherActions() (earlier, later []protocol.Action, err error) {
	task, running := s.turn()
	list := &earlier
	for _, action := range task.Actions {
		if action.ID == running.ID {
			list = &later
			continue
		}
		order, err := s.reveal(task, &action)
		if err != nil {
			return nil, nil, err
		}
		*list = append(*list, order)
	}
	return earlier, later, nil
}

// fetchArchives finds an archive that is missing or has another checksum, and a layer for another kind of machine.
func (sup supplier) fetchArchives(ctx context.Context, actions []protocol.Action, machine arch.Arch) error {
	for _, action := range actions {
		if !slices.Contains(protocol.ArchiveActions(), action.Builtin()) {
			continue
		}
		file, err := sup.fetchArchive(ctx, action)
		if err != nil {
			return err
		}
		if action.Builtin() == protocol.ActionLayer && sup.LayerArchitecture != nil {
			if err := layer.CheckArch(arch.Arch(sup.LayerArchitecture(file)), machine); err != nil {
				return refusef("%v", err)
			}
		}
	}
	return nil
}

func checkContents(contents *image.Contents, earlier, later []protocol.Action, machine protocol.ImageRequest) error {
	// Only the actions before one that may add any file see the image as it is here.
	intact := later
	if i := slices.IndexFunc(later, mayAddAnyFile); i >= 0 {
		intact = later[:i]
	}
	// Of several images, any may be the one that boots.
	bootsAsItIs := len(intact) == len(later) && !slices.ContainsFunc(earlier, protocol.Action.WritesImage)
	var faults []error
	if machine.SectorSize != 0 {
		err := contents.CheckSectors(machine.SectorSize)
		if err == nil && bootsAsItIs {
			err = contents.CheckConvertedBoots(machine.SectorSize, machine.UnderBIOS)
		}
		if err != nil {
			return fmt.Errorf("the image does not fit the disk: %w", err)
		}
	}
	if machine.SecureBoot.On && bootsAsItIs {
		if esp := contents.ESP(); esp != nil {
			faults = append(faults, machine.SecureBoot.Check(esp, machine.Architecture))
		}
	}
	if hasAction(intact, protocol.ActionLayer) {
		faults = append(faults, checkRoom(contents, machine.DiskSize))
	}
	root := contents.Root()
	if root == nil {
		return cmp.Or(faults...)
	}
	if slices.ContainsFunc(intact, addsKubernetes) && layer.HasKubeadm(root) {
		faults = append(faults, layer.ErrSecondKubeadm)
	}
	if hasAction(intact, protocol.ActionSeed) && !hasAction(intact, protocol.ActionWriteFile) {
		faults = append(faults, checkCloudInit(root))
	}
	if bootsAsItIs {
		faults = append(faults, drivers.Check(root, neededDrivers(later, machine)))
	}
	return cmp.Or(faults...)
}

func addsKubernetes(a protocol.Action) bool {
	replaces, _ := strconv.ParseBool(a.Environment[protocol.ReplaceKubernetes]) // The agent refuses what is neither true nor false.
	return a.Builtin() == protocol.ActionLayer && !replaces
}

func mayAddAnyFile(a protocol.Action) bool {
	return a.RunsProgram() || a.WritesImage() || a.Builtin() == protocol.ActionArchive
}

func hasAction(actions []protocol.Action, builtin string) bool {
	return slices.ContainsFunc(actions, func(a protocol.Action) bool { return a.Builtin() == builtin })
}

// checkRoom passes an agent that does not tell its disk's size.
func checkRoom(contents *image.Contents, diskSize int64) error {
	if diskSize == 0 {
		return nil
	}
	free, canGrow := contents.MostRoom(diskSize)
	return layer.CheckRoom(free, canGrow)
}

func checkCloudInit(root fs.FS) error {
	if _, err := fs.Stat(root, "etc/cloud/cloud.cfg"); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the image has no cloud-init, so nothing would start the node: use one from `ingot image build`, or leave out %s",
			protocol.ActionSeed)
	}
	return nil
}

// neededDrivers counts the boot NIC only if the task gives the OS its address on that one.
func neededDrivers(later []protocol.Action, machine protocol.ImageRequest) []drivers.Need {
	usesBootNIC := func(a protocol.Action) bool {
		netplan, _ := strconv.ParseBool(a.Environment["STATIC_NETPLAN"]) // The agent refuses what is neither true nor false.
		return a.Builtin() == protocol.ActionSeed || a.Builtin() == protocol.ActionWriteFile && netplan
	}
	switch {
	case slices.ContainsFunc(later, usesBootNIC):
		return slices.Concat(machine.NICNeeds, machine.DiskNeeds)
	case slices.ContainsFunc(later, protocol.Action.Boots):
		return machine.DiskNeeds
	}
	return nil
}
