package systemdisk

import (
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/lab/layouttest"
)

func TestTheConditionFollowsTheArray(t *testing.T) {
	for _, c := range []struct{ degraded, action, second, want string }{
		{"0", "resync", "in_sync", "False Whole: it is on /dev/sda and /dev/sdb"},
		{"1", "idle", "faulty,in_sync", "True DiskMissing: only /dev/sda is left"},
		{"1", "recover", "spare", "True Rebuilding: /dev/sda is being copied"},
	} {
		root := t.TempDir()
		layouttest.Run(t, "", "sh", "-euc", `cd "$0"; mkdir -p sys/dev/block md0/md/dev-sda4 md0/md/dev-sdb4 sda/sda4 sdb/sdb4
			ln -s "$0/md0" "sys/dev/block/$(stat -c %Hd:%Ld .)"; cd md0/md; ln -s "$0/sda/sda4" dev-sda4/block; ln -s "$0/sdb/sdb4" dev-sdb4/block
			echo raid1 >level; echo "$1" >degraded; echo "$2" >sync_action; echo in_sync >dev-sda4/state; echo "$3" >dev-sdb4/state`,
			root, c.degraded, c.action, c.second)
		got := Condition(root)
		if text := string(got.Status) + " " + got.Reason + ": " + got.Message; !strings.HasPrefix(text, c.want) {
			t.Errorf("got %q, want %q", text, c.want)
		}
	}
}
