package nodeimage

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/klauspost/compress/gzip"
)

// downloadComponents takes the components' programs from their makers' releases on site.
func downloadComponents(ctx context.Context, options Options, site string, components []component, bin string) error {
	for _, c := range components {
		options.Progress(fmt.Sprintf("Fetching %s from %s", c, site))
		err := c.download(ctx, site, bin)
		if errors.As(err, new(unreachableError)) {
			err = fmt.Errorf("%w\nThis host does not reach %s: set https_proxy if it needs a proxy, or build on a host that does",
				err, site)
		}
		if err != nil {
			return fmt.Errorf("fetching %s: %w", c, err)
		}
	}
	return nil
}

func (c component) download(ctx context.Context, site, bin string) error {
	url, saved := site+c.archive, filepath.Join(bin, path.Base(c.archive))
	if err := download(ctx, url, url+c.checksumSuffix, saved); err != nil {
		return err
	}
	for _, program := range c.programs {
		if err := extractProgram(saved, path.Base(program), bin); err != nil {
			return fmt.Errorf("taking %s from %s: %w", path.Base(program), url, err)
		}
	}
	return os.Remove(saved)
}

var errNotInArchive = errors.New("the archive has no such program")

// extractProgram copies the file of that name, from whichever folder of the archive, into bin.
func extractProgram(archive, name, bin string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	plain, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	members := tar.NewReader(plain)
	for {
		member, err := members.Next()
		if errors.Is(err, io.EOF) {
			return errNotInArchive
		}
		if err != nil {
			return err
		}
		if member.Typeflag == tar.TypeReg && path.Base(member.Name) == name {
			return writeProgram(filepath.Join(bin, name), members)
		}
	}
}
