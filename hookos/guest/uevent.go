package guest

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"
)

const (
	// kernelEvents is the netlink group on which the kernel announces devices.
	kernelEvents = 1
	// eventBacklog holds the burst from a controller with hundreds of disks.
	eventBacklog = 16 << 20
	maxEvent     = 8192
)

// device is something that the kernel has found.
type device struct {
	// path is its place in sysfs.
	path      string
	subsystem string
	// modalias is what drivers know it by, and may be empty.
	modalias string
}

// watch adds the devices that are present, and from then on each that appears.
func (d *devices) watch() error {
	socket, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_KOBJECT_UEVENT)
	if err == nil {
		err = errors.Join(
			unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, eventBacklog),
			unix.Bind(socket, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: kernelEvents}),
		)
	}
	if err != nil {
		return fmt.Errorf("listening for new devices: %w", err)
	}
	// Listening comes before looking, so that no device falls between the two.
	d.addPresent("/sys")
	go func() {
		message := make([]byte, maxEvent)
		for {
			n, err := unix.Read(socket, message)
			switch {
			case err == nil:
				if added, ok := parseAddition(string(message[:n])); ok {
					d.add(added)
				}
			case errors.Is(err, unix.ENOBUFS):
				d.addPresent("/sys")
			case !errors.Is(err, unix.EINTR):
				d.log.Error("new devices will get no driver", zap.Error(err))
				return
			}
		}
	}()
	return nil
}

func (d *devices) addPresent(sysfs string) {
	for _, present := range presentDevices(sysfs) {
		d.add(present)
	}
}

func presentDevices(sysfs string) (present []device) {
	// Only a device on a bus can have a driver. Glob fails only on a bad pattern.
	paths, _ := filepath.Glob(filepath.Join(sysfs, "bus/*/devices/*"))
	for _, path := range paths {
		bus := filepath.Base(filepath.Dir(filepath.Dir(path)))
		present = append(present, device{path: path, subsystem: bus, modalias: attribute(path, "modalias")})
	}
	return present
}

// parseAddition reads an event, which is a summary and KEY=value fields with a
// NUL after each, and reports whether it announces a new device.
func parseAddition(event string) (added device, ok bool) {
	for field := range strings.SplitSeq(event, "\x00") {
		switch key, value, _ := strings.Cut(field, "="); key {
		case "ACTION":
			ok = value == "add"
		case "DEVPATH":
			added.path = value
		case "SUBSYSTEM":
			added.subsystem = value
		case "MODALIAS":
			added.modalias = value
		}
	}
	return added, ok
}
