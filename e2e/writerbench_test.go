//go:build e2e

package e2e

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// BenchmarkWriter times `image write` beside the shell pipelines that it
// replaces. Each of them gets two runs on a new loop device, and the faster counts.
//
// The targets are for an image of 3 GiB with a third of it data. `image build`
// leaves less free space than that, and so the pipelines have less to write.
func BenchmarkWriter(b *testing.B) {
	b.Run("3GiB", func(b *testing.B) { newWriterBench(b, 3<<30).race() })
	b.Run("AsBuilt", func(b *testing.B) { newWriterBench(b, 0).race() })
}

func (w *writerBench) race() {
	b := w.B
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintf(table, "\nan image of %s, %s of it data\tseconds\tCPU seconds\tresult\ttarget\t\n", humanize.IBytes(uint64(w.size)), humanize.IBytes(uint64(w.dataSize)))
	row := func(name string, c cost, more string) {
		fmt.Fprintf(table, "%s\t%.2f\t%.2f\t%s\t\n", name, c.wall.Seconds(), c.cpu.Seconds(), more)
	}
	verdict := map[bool]string{true: "met", false: "MISSED"}

	for _, race := range []struct {
		name, ours, theirs, decoder string
		target                      float64
		decode                      func(*bufio.Reader) error
	}{
		{"packed", "node.ingot", "node.zst", "zstd -d", 3, decodePacked},
		{"gzip", "node.gz", "node.gz", "gzip -d", 2.5, decodeGzip},
	} {
		path := filepath.Join(w.dir, race.ours)
		digest := strings.Fields(mustRun(b, exec.Command("sha256sum", path)))[0]
		ours := `exec "$INGOT" image write "$URL"/` + race.ours + ` "$DISK" --sha256 ` + digest
		// Which way of writing suits dd depends on the machine, so it gets a run of each.
		theirs := fmt.Sprintf(`curl -fsS --noproxy '*' "$URL"/%s | %s | dd of="$DISK" bs=4M iflag=fullblock conv=fsync`, race.theirs, race.decoder)
		peer := faster(w.shell(theirs), w.shell(theirs+" oflag=direct"))
		written := faster(w.shell(ours), w.shell(ours))
		readBack := faster(w.shell(ours+" --verify"), w.shell(ours+" --verify"))

		peak := max(written.peak, readBack.peak)
		row("curl | "+race.decoder+" | dd", peer, "\t")
		judge := func(name string, c cost) {
			ratio := peer.wall.Seconds() / c.wall.Seconds()
			row(name, c, fmt.Sprintf("%.2fx\tat least %gx\t%s", ratio, race.target, verdict[ratio >= race.target]))
		}
		judge(race.name+", with --sha256", written)
		judge("  and with --verify", readBack)
		fmt.Fprintf(table, "  peak memory\t\t\t%.0f MB\tunder 200 MB\t%s\t\n", float64(peak)/1e6, verdict[peak < 200e6])
		row("  limit: decoding alone, on one core", w.inProcess(func() error { return race.decode(bufio.NewReaderSize(w.open(path, os.O_RDONLY), 1<<20)) }), "\t")
		b.ReportMetric(peer.wall.Seconds()/written.wall.Seconds(), "x-"+race.name)
	}
	row("limit: writing the data alone", faster(w.onNewDisk(w.writeData), w.onNewDisk(w.writeData)), "\t")
	b.ReportMetric(0, "ns/op")
}

type cost struct {
	wall, cpu time.Duration
	// peak is in bytes. The kernel counts a child as no smaller than its parent.
	peak int64
}

func faster(a, b cost) cost {
	if b.wall < a.wall {
		a, b = b, a
	}
	a.peak = max(a.peak, b.peak)
	return a
}

type writerBench struct {
	*testing.B
	dir, url       string
	raw            *os.File
	size, dataSize int64
	// data has the offset and length of each run of blocks that are not all zeros.
	data [][2]int64
	sum  uint64
}

const benchBlock, benchRun = 64 << 10, 2 << 20

// newWriterBench serves the node image, with zeros added to make up leastSize.
func newWriterBench(b *testing.B, leastSize int64) *writerBench {
	w := &writerBench{B: b, dir: b.TempDir()}
	source, raw := nodeImage(b), filepath.Join(w.dir, "node.raw")
	mustRun(b, exec.Command("zstd", "-d", source, "-o", raw))
	mustRun(b, exec.Command("truncate", fmt.Sprintf("--size=>%d", leastSize), raw))
	mustRun(b, exec.Command("sfdisk", "--relocate", "gpt-bak-std", raw))
	mustRun(b, exec.Command("zstd", raw, "-o", filepath.Join(w.dir, "node.zst")))
	mustRun(b, exec.Command(ingot, "image", "pack", raw, "-o", filepath.Join(w.dir, "node.ingot")))
	// gzip takes over a minute, so its output is kept for the next run.
	gzipped := filepath.Join(filepath.Dir(source), fmt.Sprint("../bench-", leastSize), filepath.Base(source)+".gz")
	mustRun(b, exec.Command("sh", "-c", `test -e "$1" || { rm -rf "$2" && mkdir "$2" && gzip <"$0" >"$1.partial" && mv "$1.partial" "$1"; }`, raw, gzipped, filepath.Dir(gzipped)))
	w.must(os.Symlink(gzipped, filepath.Join(w.dir, "node.gz")))
	server := httptest.NewServer(http.FileServer(http.Dir(w.dir)))
	b.Cleanup(server.Close)
	w.url, w.raw = server.URL, w.open(raw, os.O_RDONLY)

	block, zeros := make([]byte, benchBlock), make([]byte, benchBlock)
	for ; ; w.size += benchBlock {
		_, err := io.ReadFull(w.raw, block)
		if errors.Is(err, io.EOF) {
			break
		}
		w.must(err)
		if bytes.Equal(block, zeros) {
			continue
		}
		if last := len(w.data) - 1; last < 0 || w.data[last][0]+w.data[last][1] < w.size || w.data[last][1] == benchRun {
			w.data = append(w.data, [2]int64{w.size, 0})
		}
		w.data[len(w.data)-1][1] += benchBlock
		w.dataSize += benchBlock
	}
	w.sum = w.sumOf(w.raw)
	return w
}

func (w *writerBench) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *writerBench) open(path string, flag int) *os.File {
	file, err := os.OpenFile(path, flag, 0o600)
	w.must(err)
	w.Cleanup(func() { file.Close() })
	return file
}

// sumOf leaves out the partition tables, which Ingot fits to the disk.
func (w *writerBench) sumOf(disk io.ReaderAt) uint64 {
	const edge = 1 << 20
	sum := xxhash.New()
	_, err := io.CopyBuffer(sum, io.NewSectionReader(disk, edge, w.size-2*edge), make([]byte, edge))
	w.must(err)
	return sum.Sum64()
}

// onNewDisk fails unless write leaves the image on the disk.
func (w *writerBench) onNewDisk(write func(device string) cost) cost {
	backing, err := os.CreateTemp(w.dir, "disk")
	w.must(err)
	defer os.Remove(backing.Name())
	defer backing.Close()
	w.must(backing.Truncate(w.size))
	device := strings.TrimSpace(mustRun(w, exec.Command("losetup", "--find", "--show", "--partscan", backing.Name())))
	defer mustRun(w, exec.Command("losetup", "--detach", device))
	unix.Sync()
	spent := write(device)
	if w.sumOf(backing) != w.sum {
		w.Fatal("the disk does not hold the image")
	}
	return spent
}

func (w *writerBench) shell(script string) cost {
	return w.onNewDisk(func(device string) cost {
		cmd := exec.Command("bash", "-o", "pipefail", "-c", script)
		cmd.Env = append(os.Environ(), "INGOT="+ingot, "URL="+w.url, "DISK="+device)
		begun := time.Now()
		mustRun(w, cmd)
		state := cmd.ProcessState
		return cost{time.Since(begun), state.UserTime() + state.SystemTime(), state.SysUsage().(*syscall.Rusage).Maxrss * 1024}
	})
}

func (w *writerBench) inProcess(work func() error) cost {
	cpu := func() time.Duration {
		var usage unix.Rusage
		w.must(unix.Getrusage(unix.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	begun, before := time.Now(), cpu()
	w.must(work())
	return cost{wall: time.Since(begun), cpu: cpu() - before}
}

// writeData copies the blocks that are not zeros from the page cache, and flushes.
func (w *writerBench) writeData(device string) cost {
	const writers = 4
	disk := w.open(device, os.O_WRONLY|unix.O_DIRECT)
	defer disk.Close()
	// Mapped memory is aligned, as direct I/O needs.
	memory, err := unix.Mmap(-1, 0, writers*benchRun, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	w.must(err)
	defer func() { w.must(unix.Munmap(memory)) }()
	return w.inProcess(func() error {
		var group errgroup.Group
		for writer := range writers {
			group.Go(func() (err error) {
				for i := writer; i < len(w.data) && err == nil; i += writers {
					offset, buffer := w.data[i][0], memory[writer*benchRun:][:w.data[i][1]]
					if _, err = w.raw.ReadAt(buffer, offset); err == nil {
						_, err = disk.WriteAt(buffer, offset)
					}
				}
				return err
			})
		}
		return errors.Join(group.Wait(), disk.Sync())
	})
}

func decodeGzip(from *bufio.Reader) error {
	decoder, err := gzip.NewReader(from)
	if err == nil {
		_, err = io.Copy(io.Discard, decoder)
	}
	return err
}

// decodePacked follows the layout in docs/writer.md.
func decodePacked(from *bufio.Reader) error {
	var header struct {
		_      [12]byte
		Chunks uint32
		_      int64
	}
	err := binary.Read(from, binary.LittleEndian, &header)
	chunks := make([]struct {
		_      [12]byte
		Stored uint32
		_      [32]byte
	}, header.Chunks)
	err = errors.Join(err, binary.Read(from, binary.LittleEndian, chunks), binary.Read(from, binary.LittleEndian, new([32]byte)))
	stored, data := make([]byte, 2*benchRun), make([]byte, benchRun)
	for i := 0; i < len(chunks) && err == nil; i++ {
		if _, err = io.ReadFull(from, stored[:chunks[i].Stored]); err == nil {
			_, err = s2.Decode(data, stored[:chunks[i].Stored])
		}
	}
	return err
}
