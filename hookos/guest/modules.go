package guest

import (
	"context"
	"errors"
	"fmt"
	"log/syslog"
	"os"
	"slices"
	"time"

	"github.com/ingot/ingot/hookos/internal/kmod"
)

// fetchPatience is how long a program, or the kernel, waits for modules that HookOS does not carry.
const fetchPatience = time.Minute

// modprobe is the kernel's helper. The kernel calls it for a RAID level, a target of the device mapper, a cipher and the like.
func modprobe(request string) error {
	// With faulty arguments the agent says so itself, and the modules that HookOS carries need none.
	params, _ := readParams()
	loader, err := kmod.NewLoader(kmod.Dir, params.Modules)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), fetchPatience)
	defer cancel()
	err = loader.Load(ctx, request)
	if err != nil && !errors.Is(err, kmod.ErrNoModule) {
		// The kernel drops its helper's output, but its own warnings reach the console and the admin machine.
		warning := fmt.Appendf(nil, "<%d>modprobe: %v\n", syslog.LOG_DAEMON|syslog.LOG_WARNING, err)
		return errors.Join(err, os.WriteFile("/dev/kmsg", warning, 0))
	}
	return err
}

// LoadExtraModules loads what the kernel would not ask for: programs look for /proc/mdstat, /dev/mapper/control,
// /dev/sg0 or /dev/ipmi0, and give up without it. No old array or volume starts by that, since HookOS has no udev.
func (h *Host) LoadExtraModules(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, fetchPatience)
	defer cancel()
	requests := []string{"md_mod", "dm_mod", "sg"}
	for _, present := range presentDevices("/sys") {
		if present.modalias != "" && !slices.Contains(requests, present.modalias) {
			requests = append(requests, present.modalias)
		}
	}
	var faults []error
	for _, request := range requests {
		if err := h.loader.LoadExtra(ctx, request); !errors.Is(err, kmod.ErrNoModule) {
			faults = append(faults, err)
		}
	}
	return errors.Join(faults...)
}
