package app

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"filippo.io/age"

	"github.com/ingot/ingot/internal/app/ui"
	"github.com/ingot/ingot/internal/cluster/backup"
	"github.com/ingot/ingot/internal/machine/timeline"
	"github.com/ingot/ingot/internal/store/state"
)

// Backup is the command line of `backup cluster`.
type Backup struct {
	state.Location
	Name, Output string
	NoVolumes    bool
	// Recipients are those who can decrypt it. With none it is not encrypted.
	Recipients []age.Recipient

	beforeVolumes func(context.Context) error
}

// Run gives the file its name only once all of it has been read back. It needs no Ingot to be running.
func (b Backup) Run(ctx context.Context, _ time.Duration, progress *ui.Progress) (err error) {
	if _, err := os.Lstat(b.Output); err == nil {
		return fmt.Errorf("%s exists, and may be your only good backup: choose another name", b.Output)
	}
	source, err := b.source(ctx)
	if err != nil {
		return err
	}
	var last time.Time
	source.HasVolumes, source.TempDir, source.BeforeVolumes = !b.NoVolumes, filepath.Dir(b.Output), b.beforeVolumes
	source.Progress = func(done, total int64) {
		if time.Since(last) > time.Second {
			last = time.Now()
			progress.Record(timeline.Event{At: last, Kind: timeline.Progress, Detail: "saving the volumes", Done: done, Total: total})
		}
	}
	file, err := os.CreateTemp(filepath.Dir(b.Output), "."+filepath.Base(b.Output)+".partial")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()

	progress.Say("saving etcd and the keys of %s", b.Name)
	own, err := b.write(ctx, file, source)
	if err := cmp.Or(err, file.Sync()); err != nil {
		return err
	}
	progress.Say("reading it back")
	if _, err := verifyBackup(file.Name(), own); err != nil {
		return err
	}
	GiveToSudoUser(file.Name())
	return os.Rename(file.Name(), b.Output)
}

// source lets go of the store at once, since the volumes may take hours.
func (b Backup) source(ctx context.Context) (source backup.Source, err error) {
	store, release, err := b.Open(ctx)
	if err != nil {
		return source, err
	}
	defer func() { err = errors.Join(err, release()) }()
	s, err := readStarted(ctx, store, b.Location, b.Name)
	if err != nil {
		return source, err
	}
	if _, err := s.Workload.Nodes(ctx); err != nil {
		return source, fmt.Errorf("the cluster does not answer: %w", err)
	}
	return s.BackupSource(ctx, store)
}

// write returns a key of this run's own, with which an encrypted file can be read back though the user has given no private key.
func (b Backup) write(ctx context.Context, file io.Writer, source backup.Source) (own []age.Identity, err error) {
	if len(b.Recipients) == 0 {
		return nil, source.Write(ctx, file)
	}
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, err
	}
	encrypted, err := age.Encrypt(file, append(b.Recipients, identity.Recipient())...)
	if err != nil {
		return nil, err
	}
	return []age.Identity{identity}, errors.Join(source.Write(ctx, encrypted), encrypted.Close())
}

// readBackup gives use the file's content, decrypted if it is age's.
func readBackup(path string, identities []age.Identity, use func(io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	const ageStart = "age-encryption.org/"
	content := bufio.NewReader(file)
	// A file that is shorter is no backup, which use finds.
	if start, _ := content.Peek(len(ageStart)); string(start) != ageStart {
		return use(content)
	}
	if len(identities) == 0 {
		return errors.New("it is encrypted: give the private key's file with --identity")
	}
	decrypted, err := age.Decrypt(content, identities...)
	if err != nil {
		return err
	}
	return use(decrypted)
}

func verifyBackup(path string, identities []age.Identity) (head backup.Head, err error) {
	err = readBackup(path, identities, func(content io.Reader) (err error) {
		head, err = backup.Verify(content)
		return err
	})
	if err != nil {
		return head, fmt.Errorf("the backup %s cannot be used: %w", path, err)
	}
	return head, nil
}
