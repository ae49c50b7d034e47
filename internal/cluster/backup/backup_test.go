package backup

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
)

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func startEtcd(t testing.TB, dir string) *clientv3.Client {
	config := embed.NewConfig()
	config.Dir, config.ZapLoggerBuilder = dir, embed.NewZapLoggerBuilder(zap.NewNop())
	anyPort := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	config.ListenPeerUrls, config.ListenClientUrls = anyPort, anyPort
	etcd, err := embed.StartEtcd(config)
	must(t, err)
	t.Cleanup(etcd.Close)
	<-etcd.Server.ReadyNotify()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{etcd.Clients[0].Addr().String()}, Logger: zap.NewNop()})
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// sample returns a backup of a real etcd, with a volume on each of two nodes.
func sample(t testing.TB, head string) []byte {
	etcd := startEtcd(t, t.TempDir())
	_, err := etcd.Put(t.Context(), "/registry/secrets/recipe", "mace")
	must(t, err)
	stream, err := etcd.Snapshot(t.Context())
	must(t, err)
	snapshot, err := io.ReadAll(stream)
	must(t, err)

	var file bytes.Buffer
	compressor, err := zstd.NewWriter(&file)
	archive := tar.NewWriter(compressor)
	must(t, err,
		Source{}.add(archive, headMember, int64(len(head)), strings.NewReader(head)),
		Source{}.add(archive, etcdMember, int64(len(snapshot)), bytes.NewReader(snapshot)))
	for _, node := range []string{"cp", "cp-2"} {
		for _, member := range []tar.Header{
			{Name: "./", Typeflag: tar.TypeDir, Mode: 0o700},
			{Name: "./.pvc/a", Size: int64(len(node)), Mode: 0o640},
			{Name: "./.pvc/b", Typeflag: tar.TypeLink, Linkname: "./.pvc/a"},
		} {
			must(t, copyMember(archive, &member, strings.NewReader(node[:member.Size]), ".", volumesFolder+"/"+node))
		}
	}
	must(t, archive.Close(), compressor.Close())
	return file.Bytes()
}

const firstFormat = `{"formatVersion": 1, "name": "edge"}`

func TestANodesDataStartsAsItsEtcd(t *testing.T) {
	var data bytes.Buffer
	must(t, WriteNodeData(&data, bytes.NewReader(sample(t, firstFormat)), "cp", netip.MustParseAddr("127.0.0.1"), t.TempDir(), false))
	root := t.TempDir()
	unpack := exec.Command("tar", "--zstd", "-x", "-C", root)
	unpack.Stdin = &data
	must(t, unpack.Run())

	if text, err := os.ReadFile(filepath.Join(root, nodeVolumes, ".pvc/b")); string(text) != "cp" {
		t.Errorf("the volume has %q, %v; want the node's own", text, err)
	}
	answer, err := startEtcd(t, filepath.Join(root, nodeEtcd)).Get(t.Context(), "/registry/secrets/recipe")
	if must(t, err); len(answer.Kvs) != 1 || string(answer.Kvs[0].Value) != "mace" || answer.Header.Revision < revisionBump {
		t.Errorf("got %v, want the value at a far later revision", answer)
	}
}

func TestABackupThatIsNotWholeIsRefused(t *testing.T) {
	whole := sample(t, firstFormat)
	if head, err := Verify(bytes.NewReader(whole)); err != nil || head.Name != "edge" {
		t.Fatalf("got %+v, %v", head, err)
	}
	for length := range len(whole) {
		if _, err := Verify(bytes.NewReader(whole[:length])); err == nil {
			t.Fatalf("the first %d of %d bytes pass", length, len(whole))
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		// The frame's header has bits that change nothing.
		damaged, at := bytes.Clone(whole), 8+random.IntN(len(whole)-8)
		damaged[at] ^= 0xff
		if _, err := Verify(bytes.NewReader(damaged)); err == nil {
			t.Fatalf("a change to byte %d passes", at)
		}
	}
	if _, err := Verify(bytes.NewReader(sample(t, `{"formatVersion": 3, "name": []}`))); err == nil || !strings.Contains(err.Error(), "use a newer Ingot") {
		t.Errorf("got %v for a newer format", err)
	}
}

func FuzzVerify(f *testing.F) {
	f.Add(sample(f, firstFormat))
	f.Fuzz(func(t *testing.T, file []byte) {
		if head, err := Verify(bytes.NewReader(file)); err == nil && (head.FormatVersion < 1 || head.FormatVersion > FormatVersion) {
			t.Errorf("format %d passes", head.FormatVersion)
		}
	})
}
