package layer

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ingot/ingot/internal/image/debian"
)

const (
	sectorSize    = 512
	contentOffset = 40 * sectorSize
	plainManifest = `{"formatVersion": 1, "kubernetesVersion": "v1.34.3"}`
)

// diskHead has sgdisk make a disk, and returns its start with content in partition 1.
func diskHead(t testing.TB, partitionType, content string) []byte {
	t.Helper()
	sgdisk, err := debian.Find("sgdisk")
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "disk")
	if err := os.WriteFile(path, make([]byte, 128*sectorSize), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command(sgdisk, "--set-alignment=1", "--new=1:40:41", "--typecode=1:"+partitionType, path).CombinedOutput(); err != nil {
		t.Fatalf("sgdisk: %v: %s", err, out)
	}
	disk, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	copy(disk[contentOffset:], content)
	return disk[:42*sectorSize]
}

func withContent(head []byte, content string) []byte {
	head = slices.Clone(head)
	clear(head[contentOffset:])
	copy(head[contentOffset:], content)
	return head
}

func TestReadManifest(t *testing.T) {
	got, err := ReadManifest(diskHead(t, PartitionType, `{"formatVersion": 1, "osFamily": "debian",
		"kubernetesVersion": "v1.34.3", "architecture": "x86_64", "etcdImageTag": "3.5.16-0", "coreDNSImageTag": "v1.8.4",
		"controlPlaneTimeoutSeconds": 900, "preKubeadmCommands": ["a"], "postKubeadmCommands": ["b", "c"], "later": 1}`))
	if err != nil {
		t.Fatal(err)
	}
	want := Manifest{1, "debian", "v1.34.3", "x86_64", "3.5.16-0", "v1.8.4", 900, []string{"a"}, []string{"b", "c"}, false, nil, Preloaded{}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestForeignImagesHaveNoManifest(t *testing.T) {
	farEntries := diskHead(t, PartitionType, plainManifest)
	binary.LittleEndian.PutUint64(farEntries[sectorSize+72:], 1<<63)
	for name, head := range map[string][]byte{
		"empty":            nil,
		"no GPT":           make([]byte, HeadSize),
		"another type":     diskHead(t, "ef00", plainManifest),
		"entries far away": farEntries,
	} {
		if _, err := ReadManifest(head); !errors.Is(err, ErrNoManifest) {
			t.Errorf("%s: got %v, want ErrNoManifest", name, err)
		}
	}
}

func TestBadManifestIsNotTakenForNone(t *testing.T) {
	good := diskHead(t, PartitionType, plainManifest)
	for want, head := range map[string][]byte{
		"bytes 20480 to 21504":   good[:len(good)-1],
		"unexpected end of JSON": withContent(good, ""),
		"has format 2":           withContent(good, `{"formatVersion": 2, "kubernetesVersion": {}}`),
		`is "1.34"`:              withContent(good, `{"formatVersion": 1, "kubernetesVersion": "1.34"}`),
		"osFamily":               withContent(good, `{"formatVersion": 1, "osFamily": 7}`),
	} {
		_, err := ReadManifest(head)
		if err == nil || errors.Is(err, ErrNoManifest) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func checkUsableOrRefused(t *testing.T, head []byte) {
	manifest, err := ReadManifest(head)
	if err == nil && (manifest.FormatVersion != FormatVersion || !strings.HasPrefix(manifest.KubernetesVersion, "v")) {
		t.Errorf("accepted %+v", manifest)
	}
}

func TestDamagedHeadIsUsableOrRefused(t *testing.T) {
	good := diskHead(t, PartitionType, plainManifest)
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		head := slices.Clone(good)
		parsed := []int{sectorSize + 72, 2*sectorSize + 24, contentOffset}
		head[parsed[random.IntN(len(parsed))]+random.IntN(len(plainManifest))] = byte(random.Uint32())
		checkUsableOrRefused(t, head)
		checkUsableOrRefused(t, head[:random.IntN(len(head))])
	}
}

func FuzzReadManifest(f *testing.F) {
	f.Add(diskHead(f, PartitionType, plainManifest))
	f.Fuzz(checkUsableOrRefused)
}
