package bmc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/hardware"
)

// pin is the certificate that the BMC at one address must show. It is kept beside
// the BMC's password, in a file or in a Secret, so whoever has the one has the other.
type pin struct {
	// SHA256 is the certificate's fingerprint. It is empty before the first contact.
	SHA256 string    `json:"sha256"`
	Since  time.Time `json:"since"`
	// Accepted is set if the user chose the certificate, and not the first contact.
	Accepted bool `json:"accepted,omitempty"`
}

// beats settles which of two pins of one address holds: the one that the user
// accepted last, or else the one that was seen first.
func (p pin) beats(other pin) bool {
	switch {
	case p.SHA256 == "" || other.SHA256 == "":
		return p.SHA256 != ""
	case p.Accepted != other.Accepted:
		return p.Accepted
	case p.Accepted:
		return p.Since.After(other.Since)
	}
	return p.Since.Before(other.Since)
}

// replacedBy returns an accepted pin that beats p, even if p came from a host whose clock is ahead.
func (p pin) replacedBy(fingerprint string) pin {
	since := time.Now().UTC()
	if !since.After(p.Since) {
		since = p.Since.Add(time.Second)
	}
	return pin{SHA256: fingerprint, Since: since, Accepted: true}
}

// pinKeeper is a place for pins.
type pinKeeper interface {
	// offer stores a pin unless the stored one beats it. It returns the one that holds.
	offer(ctx context.Context, address string, offered pin) (pin, error)
}

// SharePins makes the pins of rows the same in their file and in a store, so that
// neither has a first contact with a BMC that the other knows.
func SharePins(ctx context.Context, store client.Client, rows []hardware.Machine) error {
	files := map[PinFile]map[string]pin{}
	news := map[PinFile]map[string]pin{}
	for _, row := range rows {
		machine, _ := row.BMCObjects()
		if machine == nil {
			continue
		}
		address := BMC{connection: machine.Spec.Connection}.pinAddress()
		if address == "" {
			continue
		}
		file := PinFileBeside(row.BMC.File)
		if files[file] == nil {
			pins, err := file.read()
			if err != nil {
				return err
			}
			files[file], news[file] = pins, map[string]pin{}
		}
		held, err := pinSecrets{store, machine.Namespace}.offer(ctx, address, files[file][address])
		if err != nil {
			return fmt.Errorf("the BMC of %s: %w", row.Hostname, err)
		}
		if held.beats(files[file][address]) {
			news[file][address] = held
		}
	}
	for file, pins := range news {
		if len(pins) == 0 {
			continue
		}
		// A server may have nowhere to write but its store, which has these pins.
		if _, err := file.merge(pins); err != nil && !errors.Is(err, errNoPlaceForPins) {
			return err
		}
	}
	return nil
}
