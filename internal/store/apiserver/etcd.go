package apiserver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"go.etcd.io/etcd/client/v3/kubernetes"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
)

// answerPatience is how long etcd may take over a read and still count as ready.
const answerPatience = 5 * time.Second

// shrinkWAL keeps an empty state folder from taking 128 MB: etcd allocates two
// log segments ahead, and their size is process-wide.
var shrinkWAL = sync.OnceFunc(func() { wal.SegmentSizeBytes = 8 << 20 })

// etcd is a single member with no socket at all. Its client calls it directly,
// so no other process can reach it and its folder may have any path.
type etcd struct {
	member    *embed.Etcd
	client    *kubernetes.Client
	breakdown breakdown
	// closing keeps the database open under a read, which would otherwise panic.
	closing  sync.RWMutex
	isClosed bool
}

func startEtcd(ctx context.Context, dir string, log *zap.Logger) (*etcd, error) {
	shrinkWAL()
	e := &etcd{breakdown: newBreakdown()}
	log = e.breakdown.catchFrom(log.WithOptions(zap.IncreaseLevel(max(log.Level(), zap.WarnLevel))))
	if err := e.breakdown.guard(func() error { return e.open(ctx, dir, log) }); err != nil {
		return nil, err
	}
	return e, nil
}

func (e *etcd) open(ctx context.Context, dir string, log *zap.Logger) (err error) {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if err := initializeEtcd(ctx, dir, log); err != nil {
			return err
		}
	}
	// A copy of the folder may have lost its modes.
	if err := os.Chmod(dir, 0o700); err != nil {
		return err
	}
	if e.member, err = startMember(ctx, dir, log); err != nil {
		return err
	}
	e.client = &kubernetes.Client{Client: v3client.New(e.member.Server)}
	e.client.Kubernetes = e.client
	if err := e.clearQuotaAlarm(ctx); err != nil {
		e.member.Close()
		return err
	}
	return nil
}

// initializeEtcd makes dir appear whole or not at all. A member that is killed
// before it has logged its own membership can never elect a leader.
func initializeEtcd(ctx context.Context, dir string, log *zap.Logger) error {
	draft := dir + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	member, err := startMember(ctx, draft, log)
	if err != nil {
		return err
	}
	member.Close()
	return os.Rename(draft, dir)
}

func startMember(ctx context.Context, dir string, log *zap.Logger) (*embed.Etcd, error) {
	config := embed.NewConfig()
	config.Name, config.Dir = "ingot", dir
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	config.ListenPeerUrls, config.ListenClientUrls = nil, nil
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(log)
	// With no peer to hear from, the election timeout only delays the start.
	config.TickMs, config.ElectionMs = 25, 125
	// Nor does any peer need the raft log, which is held in memory. An entry may have a megabyte.
	config.SnapshotCount, config.SnapshotCatchUpEntries = 100, 10
	// A full quota would stop every write for one client's sake. boundHistory keeps the database small instead.
	config.QuotaBackendBytes = -1
	config.MaxSnapFiles, config.MaxWalFiles = 2, 2
	config.AutoCompactionMode, config.AutoCompactionRetention = embed.CompactorModePeriodic, historyKept.String()
	config.BootstrapDefragThresholdMegabytes = 32
	config.WatchProgressNotifyInterval = historyKept / 5
	config.WarningApplyDuration = time.Second

	member, err := embed.StartEtcd(config)
	if err != nil {
		return nil, err
	}
	select {
	case <-member.Server.ReadyNotify():
		return member, nil
	case <-member.Server.StopNotify():
		err = errors.New("etcd stopped while it started; see the log")
	case <-ctx.Done():
		err = ctx.Err()
	}
	member.Close()
	return nil, err
}

// check returns why the member would not take a write now.
func (e *etcd) check(ctx context.Context) error {
	if e.breakdown.Err() != nil {
		return context.Cause(e.breakdown)
	}
	ctx, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	// This read waits for the writes before it, so it finds a disk that hangs.
	if err := e.member.Server.LinearizableReadNotify(ctx); err != nil {
		return fmt.Errorf("etcd does not answer: %w", err)
	}
	if alarms := e.member.Server.Alarms(); len(alarms) > 0 {
		return fmt.Errorf("etcd has raised the alarm %s", alarms[0].Alarm)
	}
	return nil
}

// read is for calls that no HTTP handler makes, and that may come after close.
func (e *etcd) read(call func() error) error {
	return e.breakdown.guard(func() error {
		e.closing.RLock()
		defer e.closing.RUnlock()
		if e.isClosed {
			return errClosed
		}
		return call()
	})
}

// awaitEnd returns why the member has stopped.
func (e *etcd) awaitEnd() error {
	return e.breakdown.guard(func() error {
		<-e.member.Server.StopNotify()
		return errors.New("etcd stopped; see the log")
	})
}

// close leaves a member that has broken down as it is. The next start recovers from its log.
func (e *etcd) close() {
	_ = e.breakdown.guard(func() error {
		e.closing.Lock()
		e.isClosed = true
		e.closing.Unlock()
		defer e.member.Close()
		// A client without a connection reports only its own cancellation.
		return e.client.Close()
	})
}
