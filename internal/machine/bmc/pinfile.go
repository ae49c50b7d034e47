package bmc

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/base/privatefile"
)

const pinFileName = "bmc-certificates.json"

var errNoPlaceForPins = errors.New("the BMC's certificate cannot be recorded")

// PinFile is the path of the file with the pins of the rows in one folder.
type PinFile string

// PinFileBeside returns the PinFile of a hardware.csv.
func PinFileBeside(csvPath string) PinFile { return PinFileIn(filepath.Dir(csvPath)) }

// PinFileIn returns the PinFile of a folder.
func PinFileIn(dir string) PinFile { return PinFile(filepath.Join(dir, pinFileName)) }

// spare returns the user's own file that stands in where the folder cannot be written.
func (f PinFile) spare() (string, error) {
	path, err := filepath.Abs(string(f))
	if err != nil {
		return "", err
	}
	dir := os.Getenv("XDG_STATE_HOME")
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(dir, "ingot", fmt.Sprintf("%.8x-%s", sha256.Sum256([]byte(path)), pinFileName)), nil
}

// read returns the pins by address.
func (f PinFile) read() (map[string]pin, error) {
	pins, err := readPins(string(f))
	if err != nil {
		return nil, err
	}
	// A home that is missing or closed to this user was never given a pin.
	if spare, err := f.spare(); err == nil && unix.Access(spare, unix.F_OK) == nil {
		more, err := readPins(spare)
		if err != nil {
			return nil, err
		}
		keepBest(pins, more)
	}
	return pins, nil
}

func (f PinFile) offer(_ context.Context, address string, offered pin) (pin, error) {
	pins, err := f.merge(map[string]pin{address: offered})
	return pins[address], err
}

// merge stores the offered pins that beat the stored ones, and returns all that hold.
func (f PinFile) merge(offered map[string]pin) (held map[string]pin, err error) {
	change := func(pins map[string]pin) { keepBest(pins, offered) }
	if err := changePins(string(f), change); err != nil {
		spare, spareErr := f.spare()
		if spareErr == nil {
			spareErr = os.MkdirAll(filepath.Dir(spare), 0o700)
		}
		if spareErr == nil {
			spareErr = changePins(spare, change)
		}
		if spareErr != nil {
			return nil, fmt.Errorf("%w in %s (%w), nor in your home (%w): make one of them writable",
				errNoPlaceForPins, f, err, spareErr)
		}
	}
	return f.read()
}

// Accept pins a certificate, given in DER, for whoever has made the BMC at HOST:PORT.
func (f PinFile) Accept(address string, certificate []byte) error {
	return changePins(string(f), func(pins map[string]pin) {
		pins[address] = pins[address].replacedBy(fingerprintOf(certificate))
	})
}

// Forget drops the pin of a BMC that exists no more.
func (f PinFile) Forget(address string) error {
	return changePins(string(f), func(pins map[string]pin) { delete(pins, address) })
}

func keepBest(pins, offered map[string]pin) {
	for address, p := range offered {
		if p.beats(pins[address]) {
			pins[address] = p
		}
	}
}

func readPins(path string) (map[string]pin, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return map[string]pin{}, nil
	}
	var pins map[string]pin
	if err == nil {
		err = json.Unmarshal(text, &pins)
	}
	if err == nil && pins == nil {
		err = errors.New("it holds no JSON object")
	}
	if err != nil {
		return nil, fmt.Errorf("reading the BMCs' certificates from %s: %w; "+
			"restore the file, or delete it to trust each BMC anew", path, err)
	}
	return pins, nil
}

// changePins locks the folder, since the file is replaced. A file with no pins is deleted.
func changePins(path string, change func(map[string]pin)) error {
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := unix.Flock(int(folder.Fd()), unix.LOCK_EX); err != nil {
		return fmt.Errorf("locking %s: %w", folder.Name(), err)
	}
	pins, err := readPins(path)
	if err != nil {
		return err
	}
	change(pins)
	if len(pins) == 0 {
		return os.RemoveAll(path)
	}
	text, err := json.MarshalIndent(pins, "", "  ")
	if err != nil {
		return err
	}
	if err := privatefile.Write(path, append(text, '\n')); err != nil {
		return err
	}
	// Fingerprints are no secret, and what a command pins under sudo must bind the next one without it.
	return os.Chmod(path, 0o644)
}
