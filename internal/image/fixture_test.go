package image

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	mib = 1 << 20
	// The image reaches well beyond staleEdge, or old data would vanish for the wrong reason.
	imageSize, diskSize = 12*mib + 512, 20 * mib
	// The MBR with the GPT's header, and the backup GPT.
	primarySize, backupSize = 2 * 512, 33 * 512
)

var impatient = patience{stall: time.Minute, pause: time.Millisecond}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func run(t testing.TB, input []byte, name string, args ...string) []byte {
	t.Helper()
	cmd, stderr := exec.Command(name, args...), new(bytes.Buffer)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s%s", name, args, err, output, stderr)
	}
	return output
}

// save gives every file the same name, which says nothing of its format.
func save(t testing.TB, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "disk.img")
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

func load(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func digestOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

var shared struct {
	sync.Mutex
	image []byte
}

// gptImage has a run of data longer than a chunk, random data, a lone byte, and
// zeros between them. Tests share it, so they must not change it.
func gptImage(t testing.TB) []byte {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.image == nil {
		data := make([]byte, imageSize)
		copy(data, "boot code")
		copy(data[mib:], bytes.Repeat(noise(1, 997), 2500))
		copy(data[5*mib+7:], noise(2, 300_000))
		data[9*mib-1] = 1
		path := save(t, data)
		run(t, nil, "sgdisk", "-n", "15:2048:+3M", "-t", "15:ef00", "-n", "1:0:+7M", path)
		shared.image = load(t, path)
	}
	return shared.image
}

// mbrImage has one partition of one sector, so its table does not give away
// that the rest is missing.
func mbrImage(content []byte) []byte {
	data := append(make([]byte, 512), content...)
	data[450], data[510], data[511] = 0x83, 0x55, 0xaa
	binary.LittleEndian.PutUint32(data[454:], 1)
	binary.LittleEndian.PutUint32(data[458:], 1)
	return data
}

// usedDisk has an old system's two tables, and random bytes everywhere else.
func usedDisk(t testing.TB) []byte {
	old, image := noise(3, diskSize), gptImage(t)
	copy(old, image[:34*512])
	copy(old[diskSize-backupSize:], image[imageSize-backupSize:])
	return old
}

// encode applies each of the steps, which are parted by " | ", with the real tool.
func encode(t testing.TB, data []byte, steps string) []byte {
	t.Helper()
	for step := range strings.SplitSeq(steps, " | ") {
		output := filepath.Join(t.TempDir(), "output")
		switch args := strings.Fields(step); args[0] {
		case "raw":
		case "packed":
			_, err := Pack(t.Context(), nil, save(t, data), output, nil)
			must(t, err)
			data = load(t, output)
		case "qcow2":
			run(t, nil, "qemu-img", append([]string{"convert", "-f", "raw", "-O", "qcow2", save(t, data), output}, args[1:]...)...)
			data = load(t, output)
		case "halves":
			data = append(run(t, data[:len(data)/3], args[1]), run(t, data[len(data)/3:], args[1])...)
		default:
			data = run(t, data, args[0], args[1:]...)
		}
	}
	return data
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL + "/disk.img"
}

func content(data []byte) http.HandlerFunc {
	tag := `"` + digestOf(data) + `"`
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", tag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

func install(t *testing.T, source, dest string, options WriteOptions) error {
	if options.patience == (patience{}) {
		options.patience = impatient
	}
	pending, err := Write(t.Context(), source, dest, options)
	if err != nil {
		return err
	}
	return errors.Join(pending.Commit(), pending.Close())
}

// wantInstalled checks a usedDisk that has been given the gptImage.
func wantInstalled(t *testing.T, path string) {
	t.Helper()
	got, want := load(t, path), usedDisk(t)
	copy(want, gptImage(t))
	clear(want[imageSize-backupSize : imageSize])
	clear(want[diskSize-staleEdge:])
	if len(got) != diskSize {
		t.Fatalf("the disk has %d bytes, want %d", len(got), diskSize)
	}
	for offset := primarySize; offset < diskSize-backupSize; offset += 512 {
		if !bytes.Equal(got[offset:][:512], want[offset:][:512]) {
			t.Fatalf("the sector at %d starts with %x, want %x", offset, got[offset:][:16], want[offset:][:16])
		}
	}
	if report := string(run(t, nil, "sgdisk", "-v", path)); !strings.Contains(report, "No problems found") || strings.Contains(report, "Creating new") {
		t.Errorf("sgdisk says:\n%s", report)
	}
}

func wantUnbootable(t *testing.T, path string) {
	t.Helper()
	if got := load(t, path); !bytes.Equal(got[:512], make([]byte, 512)) || bytes.Contains(got, []byte("EFI PART")) {
		t.Error("the disk has an MBR or a GPT header")
	}
}

func wantUntouched(t *testing.T, path string, before []byte) {
	t.Helper()
	if !bytes.Equal(load(t, path), before) {
		t.Error("the disk has changed")
	}
}
