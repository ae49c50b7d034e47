// Package certificates keeps a cluster from dying quietly after a year: it notes
// when the certificates expire, and renews them in place over SSH.
package certificates

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/base/privatefile"
	"github.com/ingot/ingot/internal/machine/timeline"
)

const (
	// Stage is that of the events which Report returns.
	Stage timeline.Stage = "certs"

	notePrefix = "certificates-expire."
	// notice is how long before the end a report becomes a warning.
	notice = 60 * day
	day    = 24 * time.Hour
)

// Note keeps a cluster's first expiry where Report finds it with the cluster dead.
func Note(stateDir, cluster string, expiry time.Time) error {
	return privatefile.Write(filepath.Join(stateDir, notePrefix+cluster), []byte(expiry.UTC().Format(time.RFC3339)))
}

// Forget is for a cluster that is deleted.
func Forget(stateDir, cluster string) error {
	if err := os.Remove(filepath.Join(stateDir, notePrefix+cluster)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Report returns an event for each cluster that has a Note.
func Report(stateDir string, now time.Time) (events []timeline.Event, err error) {
	files, err := os.ReadDir(stateDir)
	for _, file := range files {
		cluster, isNote := strings.CutPrefix(file.Name(), notePrefix)
		if !isNote {
			continue
		}
		text, _ := os.ReadFile(filepath.Join(stateDir, file.Name())) // What cannot be read does not parse either.
		events = append(events, Describe(cluster, string(text), now))
	}
	return events, err
}

// Describe returns the event for one cluster, whose note is its expiry in RFC 3339.
func Describe(cluster, note string, now time.Time) timeline.Event {
	expiry, parseErr := time.Parse(time.RFC3339, note)
	event := timeline.Event{At: now, Machine: cluster, Stage: Stage, Kind: timeline.Warning}
	date, remedy := expiry.Local().Format(time.DateOnly), "`ingot renew certificates "+cluster+"`"
	switch left := expiry.Sub(now); {
	case parseErr != nil:
		event.Detail = "the note of when the cluster's certificates expire is damaged; " + remedy + " writes a new one"
	case left < 0:
		event.Kind, event.Detail = timeline.Failed, fmt.Sprintf("the cluster's certificates expired on %s; %s brings it back", date, remedy)
	default:
		event.Detail = fmt.Sprintf("the cluster's certificates expire on %s, in %s; %s renews them", date, finding.Plural(int(left/day), "day"), remedy)
		if left > notice {
			event.Kind = timeline.Reached
		}
	}
	return event
}
