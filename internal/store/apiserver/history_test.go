package apiserver_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"

	"github.com/ingot/ingot/internal/store/apiserver"
	"github.com/ingot/ingot/internal/store/apiserver/apiservertest"
)

func TestHistoryDoesNotPileUp(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server := start(t, apiserver.Options{Dir: dir}.WithHistoryBytes(2<<20))
	c := connect(t, server.RESTConfig())
	kept, busy := create(t, c, secret("kept")), create(t, c, secret("busy"))
	for i := range 24 {
		busy.Data = map[string][]byte{"key": bytes.Repeat([]byte{byte(i)}, 500<<10)}
		must(t, c.Update(t.Context(), busy))
	}
	apiservertest.Eventually(t, func() error {
		info, err := os.Stat(filepath.Join(dir, database))
		// The file is kept 16 MiB ahead of its content.
		if err == nil && info.Size() > (16+8)<<20 {
			return fmt.Errorf("the database takes %d MiB for 1 MiB of objects", info.Size()>>20)
		}
		return err
	})
	must(t, reread(t, c, kept))
	must(t, c.Update(t.Context(), busy))
	must(t, server.Check(t.Context()))

	must(t, server.Close())
	if server.Check(t.Context()) == nil {
		t.Error("a store that has stopped says that it is ready")
	}
	must(t, reread(t, connect(t, start(t, apiserver.Options{Dir: dir}).RESTConfig()), kept))
}

// exhaustQuota leaves the store in dir as an Ingot with a quota did, once history had filled that.
func exhaustQuota(t *testing.T, dir string) {
	config := embed.NewConfig()
	config.Name, config.Dir = "ingot", filepath.Join(dir, "etcd")
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	config.ListenPeerUrls, config.ListenClientUrls = nil, nil
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	config.TickMs, config.ElectionMs = 25, 125
	config.QuotaBackendBytes = 2 << 20
	member, err := embed.StartEtcd(config)
	must(t, err)
	defer member.Close()
	<-member.Server.ReadyNotify()
	client := v3client.New(member.Server)
	defer client.Close()
	apiservertest.Eventually(t, func() error {
		_, err := client.Put(t.Context(), "/filler", fmt.Sprintf("%q", bytes.Repeat([]byte("x"), 500<<10)))
		alarms := member.Server.Alarms()
		if len(alarms) == 0 || alarms[0].Alarm != etcdserverpb.AlarmType_NOSPACE {
			return errors.Join(errors.New("got no alarm"), err)
		}
		return nil
	})
}

func TestAStoreThatRanOutOfQuotaMendsItself(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server := start(t, apiserver.Options{Dir: dir})
	kept := create(t, connect(t, server.RESTConfig()), secret("kept"))
	must(t, server.Close())
	exhaustQuota(t, dir)

	c := connect(t, start(t, apiserver.Options{Dir: dir}).RESTConfig())
	must(t, reread(t, c, kept))
	create(t, c, secret("new"))
}
