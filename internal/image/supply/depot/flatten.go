package depot

import (
	"archive/tar"
	"errors"
	"io"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// The names by which a layer deletes a file of those beneath it, or all in a folder.
const (
	whiteoutPrefix = ".wh."
	opaqueWhiteout = ".wh..wh..opq"
)

// flattener takes layers from the top down. The library's own knows no opaque
// folders, and so would bring back files that an image has deleted.
type flattener struct {
	out *tar.Writer
	// taken has the paths that upper layers have filled or deleted, and sealed
	// those within which they let nothing show.
	taken, sealed map[string]bool
}

func (f flattener) addBeneath(layer v1.Layer) error {
	var taken, sealed []string
	// orphans are the names of hard links, by their original, which is hidden.
	orphans := map[string][]string{}
	err := eachEntry(layer, func(name string, header *tar.Header, content io.Reader) error {
		if path.Base(name) == opaqueWhiteout {
			sealed = append(sealed, path.Dir(name))
			return nil
		}
		if deleted, isWhiteout := strings.CutPrefix(path.Base(name), whiteoutPrefix); isWhiteout {
			name = path.Join(path.Dir(name), deleted)
			taken, sealed = append(taken, name), append(sealed, name)
			return nil
		}
		if taken = append(taken, name); header.Typeflag != tar.TypeDir {
			sealed = append(sealed, name)
		}
		switch original := path.Join("/", header.Linkname); {
		case f.hides(name):
		case header.Typeflag == tar.TypeLink && f.hides(original):
			orphans[original] = append(orphans[original], header.Name)
		default:
			return f.write(header, content)
		}
		return nil
	})
	for _, name := range taken {
		f.taken[name] = true
	}
	for _, name := range sealed {
		f.sealed[name] = true
	}
	if err != nil || len(orphans) == 0 {
		return err
	}
	return f.addOrphans(layer, orphans)
}

// addOrphans gives an original's content to the first of its links, and points the
// others at that. The content has gone by, so the layer is read again.
func (f flattener) addOrphans(layer v1.Layer, orphans map[string][]string) error {
	return eachEntry(layer, func(name string, header *tar.Header, content io.Reader) error {
		for _, link := range orphans[name] {
			header.Name = link
			if err := f.write(header, content); err != nil {
				return err
			}
			header.Typeflag, header.Linkname, header.Size = tar.TypeLink, orphans[name][0], 0
		}
		return nil
	})
}

func (f flattener) hides(name string) bool {
	hidden := f.taken[name]
	for parent := name; parent != "/" && !hidden; {
		parent = path.Dir(parent)
		hidden = f.sealed[parent]
	}
	return hidden
}

func (f flattener) write(header *tar.Header, content io.Reader) error {
	header.Format = tar.FormatPAX
	if err := f.out.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(f.out, content)
	return err
}

// eachEntry gives use each entry's name as a clean, absolute path.
func eachEntry(layer v1.Layer, use func(name string, header *tar.Header, content io.Reader) error) error {
	content, err := layer.Uncompressed()
	if err != nil {
		return err
	}
	defer content.Close()
	for entries := tar.NewReader(content); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// The layer's digest is checked at its end.
			_, err = io.Copy(io.Discard, content)
			return err
		}
		if err == nil {
			err = use(path.Join("/", header.Name), header, entries)
		}
		if err != nil {
			return err
		}
	}
}
