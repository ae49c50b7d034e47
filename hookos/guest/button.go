package guest

import (
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"
)

const (
	keyPower = 116
	keyDown  = 1
)

// inputEvent is the kernel's struct input_event.
type inputEvent struct {
	Time       unix.Timeval
	Type, Code uint16
	Value      int32
}

// heedPowerButton switches the machine off when its button is pressed, which is how
// a BMC asks an OS to shut down. It never returns.
func (h *Host) heedPowerButton() {
	opened := map[string]bool{}
	// A button appears once its driver has loaded.
	for range time.Tick(time.Second) {
		devices, _ := filepath.Glob("/dev/input/event*") // The pattern is valid.
		for _, path := range devices {
			if !opened[path] {
				opened[path] = true
				go h.followInput(path)
			}
		}
	}
}

func (h *Host) followInput(path string) {
	device, err := os.Open(path)
	if err != nil {
		return
	}
	defer device.Close()
	if awaitPowerKey(device) {
		h.log.Info("the power button was pressed")
		h.log.Error("the machine stays on", zap.Error(h.PowerOff()))
	}
}

// awaitPowerKey returns false if the device goes away first.
func awaitPowerKey(device io.Reader) bool {
	for {
		var event inputEvent
		if binary.Read(device, binary.NativeEndian, &event) != nil {
			return false
		}
		if event.Type == unix.EV_KEY && event.Code == keyPower && event.Value == keyDown {
			return true
		}
	}
}
