package apiserver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.uber.org/zap"
)

const (
	// historyKept is how far back a watch or a paged list may start, unless the database grows fast.
	historyKept = 5 * time.Minute
	// defaultHistoryBytes is how much the database may grow before its history is dropped.
	defaultHistoryBytes = 64 << 20
	sizeCheckEvery      = 250 * time.Millisecond
)

// boundHistory keeps the database near the size of its objects, however fast they change, until ctx ends.
func (e *etcd) boundHistory(ctx context.Context, historyBytes int64, log *zap.Logger) {
	ticker := time.NewTicker(sizeCheckEvery)
	defer ticker.Stop()
	limit := historyBytes
	for {
		if e.member.Server.Backend().Size() > limit {
			if err := e.dropHistory(ctx); err != nil && ctx.Err() == nil {
				log.Warn("could not drop the store's history", zap.Error(err))
			}
			// Each round copies all objects, so a large store waits for more.
			size := e.member.Server.Backend().Size()
			limit = size + max(historyBytes, size/2)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// dropHistory makes watchers that lag list again. Those that are up to date notice nothing.
func (e *etcd) dropHistory(ctx context.Context) error {
	server := e.member.Server
	_, err := server.Compact(ctx, &etcdserverpb.CompactionRequest{Revision: server.KV().Rev(), Physical: true})
	if err != nil && !errors.Is(err, mvcc.ErrCompacted) {
		return err
	}
	return server.Defragment()
}

// clearQuotaAlarm frees a store that filled the quota it once had. etcd stores
// that alarm, and takes no write until it is cleared.
func (e *etcd) clearQuotaAlarm(ctx context.Context) error {
	for _, alarm := range e.member.Server.Alarms() {
		if alarm.Alarm != etcdserverpb.AlarmType_NOSPACE {
			continue
		}
		// Dropping the history blocks all requests, so it is done before the first comes.
		if err := e.dropHistory(ctx); err != nil {
			return fmt.Errorf("dropping the history that has filled it: %w", err)
		}
		_, err := e.member.Server.Alarm(ctx, &etcdserverpb.AlarmRequest{
			Action: etcdserverpb.AlarmRequest_DEACTIVATE, MemberID: alarm.MemberID, Alarm: alarm.Alarm,
		})
		if err != nil {
			return fmt.Errorf("clearing etcd's alarm %s: %w", alarm.Alarm, err)
		}
	}
	return nil
}
