package tftp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	pin "github.com/pin/tftp/v3"
)

// tell returns the error whose text the client gets.
func tell(outcome Outcome) error {
	switch outcome {
	case Refused:
		return errors.New("no such file")
	case Busy:
		return errors.New("too many transfers; try again")
	case Broken:
		return errors.New("the transfer failed")
	default:
		return nil
	}
}

func (s *Server) handle(ctx context.Context, slots chan struct{}, name string, to io.ReaderFrom) Event {
	client := to.(pin.OutgoingTransfer).RemoteAddr()
	request := Request{Client: client.AddrPort().Addr().Unmap()}
	var allowed bool
	if request.Name, allowed = cleanName(name); !allowed {
		return Event{request, Refused, fs.ErrInvalid}
	}
	if s.Admit != nil {
		release, admitted := s.Admit(request.Client)
		if !admitted {
			return Event{request, Busy, nil}
		}
		defer release()
	}
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	default:
		return Event{request, Busy, nil}
	}
	file, err := s.Open(request)
	if err != nil {
		return Event{request, Refused, err}
	}
	defer file.Close()
	outcome, err := send(ctx, file, to)
	return Event{request, outcome, err}
}

// cleanName takes the spellings of real ROMs: backslashes, a leading slash, and
// a stray end-of-options byte.
func cleanName(name string) (string, bool) {
	name = strings.TrimSuffix(name, "\xff")
	name = strings.TrimLeft(strings.ReplaceAll(name, `\`, "/"), "/")
	if name == "." || !fs.ValidPath(name) {
		return "", false
	}
	return name, true
}

func send(ctx context.Context, file io.ReadSeeker, to io.ReaderFrom) (outcome Outcome, err error) {
	// The library overruns its buffer when it echoes options that fill a request.
	defer func() {
		if cause := recover(); cause != nil {
			outcome, err = Broken, fmt.Errorf("cannot answer the request: %v", cause)
		}
	}()
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return Broken, err
	}
	to.(pin.OutgoingTransfer).SetSize(size)
	source := &source{ctx: ctx, content: bufio.NewReaderSize(file, readAhead), left: size}
	_, err = to.ReadFrom(source)
	silent := errors.Is(err, os.ErrDeadlineExceeded)
	switch {
	case err == nil:
		return Sent, nil
	case silent && source.left == 0 && size > maxBlock:
		// Some clients acknowledge every block but the last.
		return Sent, nil
	case !silent && !source.started:
		return Probed, nil
	default:
		return Broken, err
	}
}

// source ends a transfer with an error when ctx ends or the file has shrunk.
// The library would pass a short file off as whole.
type source struct {
	ctx     context.Context
	content io.Reader
	left    int64
	started bool
}

func (s *source) Read(p []byte) (int, error) {
	s.started = true
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := s.content.Read(p)
	s.left -= int64(n)
	if s.left > 0 && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) {
		return n, errors.New("the file ends early")
	}
	return n, err
}
