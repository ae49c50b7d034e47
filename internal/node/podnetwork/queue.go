package podnetwork

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// queueNumber is the kernel's queue to the Judge.
	queueNumber = 100
	queueList   = "/proc/net/netfilter/nfnetlink_queue"
	// copyPacket is the mode in which a queue hands over a packet's bytes.
	copyPacket = 2
	// queuePause is between two looks at the list. It is ample for the Judge's last request, which the list does not show.
	queuePause = 250 * time.Millisecond
)

// AwaitQueue returns once a Judge has set its queue up. Until then the gate must not be Judged,
// since the library takes an early packet for the kernel's answer to a request, and ends.
func AwaitQueue(ctx context.Context) error {
	wasListed := false
	return wait.PollUntilContextCancel(ctx, queuePause, true, func(context.Context) (bool, error) {
		if wasListed {
			return true, nil
		}
		// The list is missing until the Judge has made the kernel load its module.
		list, _ := os.ReadFile(queueList)
		wasListed = hasQueue(string(list))
		return false, nil
	})
}

func hasQueue(list string) bool {
	for line := range strings.Lines(list) {
		var number, listener, waiting, mode int64
		_, err := fmt.Sscan(line, &number, &listener, &waiting, &mode)
		if err == nil && number == queueNumber && mode == copyPacket {
			return true
		}
	}
	return false
}
