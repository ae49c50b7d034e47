// Package certificates keeps a cluster from dying quietly after a year: it tells
// when the certificates expire, and renews them in place over SSH.
package certificates

import (
	"fmt"
	"time"

	"github.com/ingot/ingot/internal/base/finding"
	"github.com/ingot/ingot/internal/machine/timeline"
)

const (
	// Stage is that of the events which Describe returns.
	Stage timeline.Stage = "certs"

	// notice is how long before the end a report becomes a warning.
	notice = 60 * day
	day    = 24 * time.Hour
)

// Describe returns the event that tells when a cluster's certificates expire.
func Describe(cluster string, expiry, now time.Time) timeline.Event {
	event := timeline.Event{At: now, Machine: cluster, Stage: Stage, Kind: timeline.Warning}
	date, remedy := expiry.Local().Format(time.DateOnly), "`ingot renew certificates "+cluster+"`"
	switch left := expiry.Sub(now); {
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
