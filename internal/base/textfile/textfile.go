// Package textfile reads an input file as text, up to a limit.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ingot/ingot/internal/base/finding"
)

const saveAsUTF8 = `save it as UTF-8 text (in a spreadsheet, "CSV UTF-8")`

// Read returns a file's text with every line ending as "\n", or the one
// finding that says why it cannot.
func Read(path string, limit int64) (string, finding.List) {
	at := finding.Place{File: path}
	data, err := readAtMost(path, limit+1)
	if err != nil {
		if pathError, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathError.Err
		}
		return "", finding.List{at.Error("cannot be read: "+err.Error(), "give the path of a file that you may read")}
	}
	if int64(len(data)) > limit {
		return "", finding.List{at.Error("is larger than the limit of "+humanize.IBytes(uint64(limit)), "check that it is the right file")}
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", finding.List{at.Error(fmt.Sprintf("cannot be decoded: %v", err), saveAsUTF8)}
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	if strings.ContainsRune(text, 0) {
		return "", finding.List{at.Error("holds NUL bytes, as a workbook, an archive, UTF-32, or UTF-16 without a byte order mark does", saveAsUTF8)}
	}
	if i := strings.IndexRune(text, utf8.RuneError); i >= 0 {
		at.Line = 1 + strings.Count(text[:i], "\n")
		return "", finding.List{at.Error("this line is not valid UTF-8: the file is in another encoding, such as Windows-1252, or was damaged in a conversion", saveAsUTF8)}
	}
	return text, nil
}

func readAtMost(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}
