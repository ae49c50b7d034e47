package clusterfile

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"sync"
)

// maxAttachedBytes bounds what a Cluster's Secrets may unpack to.
const maxAttachedBytes = 512 << 20

// Attachments are what a cluster file refers to: local files, charts, manifests and logins. A command
// gathers them as it reads the file, and stores them with it. The controller then needs nothing of the user's host.
type Attachments struct {
	// CheckPath may refuse a file of this host that is not attached. It may be nil.
	CheckPath func(path string) error

	// isStored keeps whoever may write a Cluster from having this process's logins sent somewhere.
	isStored bool

	mu   sync.Mutex
	kept map[string][]byte
}

// Get returns an attachment, and fetches and keeps one that is missing. path is the file that fetch reads, if any.
func (a *Attachments) Get(key, path string, fetch func() ([]byte, error)) ([]byte, error) {
	if content, found := a.find(key); found {
		return content, nil
	}
	if path != "" && a.CheckPath != nil {
		if err := a.CheckPath(path); err != nil {
			return nil, err
		}
	}
	content, err := fetch()
	if err == nil {
		a.keep(key, content)
	}
	return content, err
}

func (a *Attachments) find(key string) ([]byte, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	content, found := a.kept[key]
	return content, found
}

func (a *Attachments) keep(key string, content []byte) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.kept == nil {
		a.kept = map[string][]byte{}
	}
	a.kept[key] = content
}

// file returns up to one byte more than the limit.
func (a *Attachments) file(path string, limit int) ([]byte, error) {
	return a.Get("file "+path, path, func() ([]byte, error) { return readRegular(path, limit) })
}

func (a *Attachments) variable(name string) string {
	// A variable that is not set is empty, and is not kept.
	value, _ := a.Get("variable "+name, "", func() ([]byte, error) {
		if text := os.Getenv(name); text != "" && !a.isStored {
			return []byte(text), nil
		}
		return nil, os.ErrNotExist
	})
	return string(value)
}

// Pack returns nothing if nothing is attached.
func (a *Attachments) Pack() ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.kept) == 0 {
		return nil, nil
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(writer).Encode(a.kept), writer.Close())
	return packed.Bytes(), err
}

// Unpack takes what Pack returned.
func (a *Attachments) Unpack(packed []byte) error {
	if len(packed) == 0 {
		return nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	text, err := io.ReadAll(io.LimitReader(reader, maxAttachedBytes))
	if err != nil {
		return err
	}
	return json.Unmarshal(text, &a.kept)
}
