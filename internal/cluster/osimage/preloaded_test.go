package osimage

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/ingot/ingot/internal/image/layer"
)

const vendor = "vendor.example/eks-distro/"

func vendorImages() (names []string) {
	for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "pause"} {
		names = append(names, vendor+"kubernetes/"+program+":v1.34.2-eks-1-34-7", vendor+"kubernetes/"+program+"@sha256:0123")
	}
	return append(names, vendor+"etcd-io/etcd:v3.5.21-eks-1-34-7", vendor+"coredns/coredns:v1.12.1-eks-1-34-7", "sha256:0123")
}

func database(t testing.TB, names []string) []byte {
	path := filepath.Join(t.TempDir(), "meta.db")
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{NoSync: true})
	must(t, err)
	must(t, db.Update(func(tx *bbolt.Tx) error {
		for _, image := range names {
			bucket := tx.Cursor().Bucket()
			for _, name := range []string{"v1", "k8s.io", "images", image} {
				bucket, err = bucket.CreateBucketIfNotExists([]byte(name))
				must(t, err)
			}
		}
		return nil
	}))
	must(t, db.Close())
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func TestAVendorsControlPlaneIsFound(t *testing.T) {
	t.Parallel()
	// mke2fs leaves the unused pages out, as a running containerd does.
	sparse := append(database(t, vendorImages()), make([]byte, 2<<20)...)
	files := system(map[string]string{versionFile: "v1.34.2", containerdDatabase: string(sparse)})
	ready, said, err := prepare(t, newRequest(t, plainLayout().Build(t, files), ""))
	must(t, err)
	want := layer.Preloaded{
		Repository: vendor + "kubernetes", Version: "v1.34.2-eks-1-34-7", EtcdRepository: vendor + "etcd-io", CoreDNSRepository: vendor + "coredns",
	}
	if m := ready.Manifest; m.Preloaded != want || m.EtcdImageTag != "v3.5.21-eks-1-34-7" || m.CoreDNSImageTag != "v1.12.1-eks-1-34-7" || said != "" {
		t.Errorf("got %+v, and it said %q", m, said)
	}
}

func TestAMovingTagCountsOnlyAlone(t *testing.T) {
	var moving []string
	for _, name := range vendorImages() {
		moving = append(moving, strings.Replace(name, "-34-7", "-34-latest", 1))
	}
	for suffix, names := range map[string][]string{"-eks-1-34-7": append(moving, vendorImages()...), "-eks-1-34-latest": moving} {
		m := layer.Manifest{KubernetesVersion: "v1.34.2"}
		if !usePreloaded(&m, names) || m.Preloaded.Version != "v1.34.2"+suffix || m.EtcdImageTag != "v3.5.21"+suffix {
			t.Errorf("got %+v, want tags that end in %s", m, suffix)
		}
	}
}

func TestADoubtfulControlPlaneIsNotUsed(t *testing.T) {
	for name, names := range map[string][]string{
		"no scheduler": slices.Delete(vendorImages(), 4, 5),
		"two servers":  append(vendorImages(), "other.example/kube-apiserver:v1.34.2"),
		"two of etcd":  append(vendorImages(), vendor+"etcd-io/etcd:v3.6.0"),
	} {
		if manifest := (layer.Manifest{KubernetesVersion: "v1.34.2"}); usePreloaded(&manifest, names) || manifest.EtcdImageTag != "" {
			t.Errorf("%s: got %+v", name, manifest)
		}
	}
}

func TestADamagedDatabaseIsAnError(t *testing.T) {
	good, path := database(t, vendorImages()), filepath.Join(t.TempDir(), "meta.db")
	random, refused := rand.New(rand.NewPCG(3, 4)), 0
	for range 200 {
		damaged := slices.Clone(good)
		damaged[random.IntN(len(good)/4096)*4096+random.IntN(32)] ^= byte(1 + random.IntN(255))
		must(t, os.WriteFile(path, damaged[:len(good)-random.IntN(2)*random.IntN(len(good))], 0o600))
		if _, err := imagesInDatabase(path); err != nil {
			refused++
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}
