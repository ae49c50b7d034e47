package image

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDamageIsNamedAndLeavesNothingBootable(t *testing.T) {
	t.Parallel()
	for _, format := range append([]string{"raw", "qcow2", "qcow2 -c"}, checkedFormats...) {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			encoded := encode(t, gptImage(t), strings.TrimSuffix(format, " --block-size=600"))
			fails := func(served []byte, digest, want string) {
				t.Helper()
				dest := save(t, usedDisk(t))
				err := install(t, serve(t, unsized(served)), dest, WriteOptions{SHA256: digest, ScratchDir: t.TempDir()})
				wantError(t, err, want, "will not boot")
				wantUnbootable(t, dest)
			}
			fails(encoded[:len(encoded)-70_000], "", "truncated")
			changed := bytes.Clone(encoded)
			changed[len(changed)-100_000] ^= 1
			if format == "raw" || strings.HasPrefix(format, "qcow2") {
				// These have no checksum of their own.
				fails(changed, digestOf(encoded), "wrong digest")
			} else {
				fails(changed, "", "corrupt")
			}
		})
	}
}

func TestDigestsAreCheckedFirstWherePossible(t *testing.T) {
	t.Parallel()
	before := usedDisk(t)
	dest, raw := save(t, before), save(t, gptImage(t))
	wantError(t, install(t, raw, dest, WriteOptions{SHA256: digestOf(nil)}), "wrong digest", digestOf(gptImage(t)))

	packed, err := Pack(t.Context(), nil, raw, filepath.Join(t.TempDir(), "packed"), nil)
	must(t, err)
	promised := WriteOptions{IndexDigest: packed.IndexDigest}
	wantError(t, install(t, save(t, encode(t, mbrImage(noise(1, 512)), "packed")), dest, promised), "wrong digest")
	wantError(t, install(t, raw, dest, promised), "not the packed image")
	wantUntouched(t, dest, before)

	promised.SHA256 = strings.ToUpper(digestOf(load(t, packed.Path)))
	must(t, install(t, "file://"+packed.Path, dest, promised))
	wantInstalled(t, dest)
}

func TestImageLargerThanTheDisk(t *testing.T) {
	t.Parallel()
	before := noise(5, imageSize-512)
	dest := save(t, before)
	for _, format := range []string{"raw", "zstd", "qcow2", "packed"} {
		wantError(t, install(t, save(t, encode(t, gptImage(t), format)), dest, WriteOptions{}), "larger than the disk")
		wantUntouched(t, dest, before)
	}
	// Here only the stream's end tells, be it data or zeros.
	for _, content := range [][]byte{bytes.Repeat([]byte{1}, imageSize), make([]byte, imageSize)} {
		wantError(t, install(t, save(t, encode(t, mbrImage(content), "zstd")), dest, WriteOptions{}), "larger than the disk")
		wantUnbootable(t, dest)
		if got := len(load(t, dest)); got != len(before) {
			t.Errorf("the disk has grown to %d bytes", got)
		}
	}
}

func TestTheTableGoesLast(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"raw", "packed"} {
		dest := save(t, usedDisk(t))
		var last int64
		pending, err := Write(t.Context(), save(t, encode(t, gptImage(t), format)), dest, WriteOptions{Progress: func(done, total int64) {
			if done <= last || total != imageSize {
				t.Errorf("progress went from %d to %d of %d", last, done, total)
			}
			last = done
			// This is what a power cut would leave.
			wantUnbootable(t, dest)
		}})
		must(t, err)
		if last != imageSize || len(pending.Partitions) != 2 {
			t.Errorf("got %d bytes and the partitions %v", last, pending.Partitions)
		}
		wantUnbootable(t, dest)
		must(t, errors.Join(pending.Commit(), pending.Close()))
		wantInstalled(t, dest)
	}
}

func TestAnInterruptedWriteCanBeRepeated(t *testing.T) {
	t.Parallel()
	source := save(t, gptImage(t))
	used, empty, fresh := save(t, usedDisk(t)), save(t, nil), filepath.Join(t.TempDir(), "new")
	for _, dest := range []string{used, empty, fresh} {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := Write(ctx, source, dest, WriteOptions{Progress: func(_, _ int64) { cancel() }})
		if cancel(); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v, want it cancelled", err)
		}
	}
	wantUnbootable(t, used)
	// What was left in it would pass for a small disk.
	wantUntouched(t, empty, nil)
	if _, err := os.Stat(fresh); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the unfinished new file: got %v, want it gone", err)
	}
	must(t, install(t, source, used, WriteOptions{}))
	wantInstalled(t, used)
}

func TestAnMBRImageLeavesNoOldGPT(t *testing.T) {
	t.Parallel()
	image, dest := mbrImage(noise(1, 1000)), save(t, usedDisk(t))
	must(t, install(t, save(t, image), dest, WriteOptions{Verify: true}))
	if got := load(t, dest); !bytes.HasPrefix(got, image) || bytes.Contains(got, []byte("EFI PART")) {
		t.Error("the disk lacks the image, or has a GPT")
	}
}

func scribble(t *testing.T, path string, offset int64) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err == nil {
		_, err = file.WriteAt([]byte("bit rot"), offset)
	}
	if err := errors.Join(err, file.Close()); err != nil {
		t.Error(err)
	}
}

func TestReadBackFindsAFaultyDisk(t *testing.T) {
	t.Parallel()
	const inData, inZeros = 2 * mib, 7 * mib
	for _, offset := range []int64{inData, inZeros} {
		dest := save(t, usedDisk(t))
		wantError(t, install(t, save(t, gptImage(t)), dest, WriteOptions{Verify: true, Progress: func(done, total int64) {
			if done == total {
				scribble(t, dest, offset)
			}
		}}), "read-back failed")
		wantUnbootable(t, dest)
	}
}

func TestAFailedCommitTakesTheTableBack(t *testing.T) {
	t.Parallel()
	dest := save(t, usedDisk(t))
	pending, err := Write(t.Context(), save(t, gptImage(t)), dest, WriteOptions{Verify: true})
	must(t, err)
	defer pending.Close()
	// From here on, the disk takes writes and cannot be read.
	must(t, pending.dest.file.Close())
	pending.dest.file, err = os.OpenFile(dest, os.O_WRONLY, 0)
	must(t, err)
	wantError(t, pending.Commit(), "read-back failed")
	wantUnbootable(t, dest)
}

func TestWrongDestinations(t *testing.T) {
	source := save(t, gptImage(t))
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(source, link))
	wantError(t, install(t, source, link, WriteOptions{}), "both the image and the destination")
	_, err := Pack(t.Context(), nil, source, link, nil)
	wantError(t, err, "both the image and the output")
	wantUntouched(t, source, gptImage(t))

	wantError(t, install(t, source, t.TempDir(), WriteOptions{}), "neither a disk nor a regular file")
	// The folder is missing, so nothing could be made even without the check.
	for _, misspelt := range []string{"/dev/no-such-folder/sda", "//dev/no-such-folder/sda"} {
		wantError(t, install(t, source, misspelt, WriteOptions{}), "there is no disk")
	}
}
