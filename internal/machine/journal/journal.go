// Package journal keeps machines' timelines and output in the state folder, one
// JSON object to a line, so that they can be read during a run and after it.
package journal

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.uber.org/zap"
	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/machine/timeline"
)

const (
	// FileName is the newest part of the journal. One older part is kept beside it.
	FileName = "timeline.jsonl"
	// Parts matches all the files of a journal.
	Parts = "timeline*.jsonl"
	// partMegabytes bounds the disk that a talkative machine can fill.
	partMegabytes = 32
)

// Entry is one stored event.
type Entry struct {
	At        time.Time      `json:"at"`
	Machine   string         `json:"machine,omitempty"`
	Namespace string         `json:"namespace,omitempty"`
	MAC       string         `json:"mac,omitempty"`
	Stage     timeline.Stage `json:"stage,omitempty"`
	Kind      timeline.Kind  `json:"kind"`
	Detail    string         `json:"detail,omitempty"`
	Done      int64          `json:"done,omitempty"`
	Total     int64          `json:"total,omitempty"`
	Advice    []string       `json:"advice,omitempty"`
	FromIPXE  bool           `json:"fromIPXE,omitempty"`
	FromISO   bool           `json:"fromISO,omitempty"`
	Netboots  bool           `json:"netboots,omitempty"`
	Begins    bool           `json:"begins,omitempty"`
	Arch      arch.Arch      `json:"arch,omitempty"`
}

// MachineID is that of the entry's machine.
func (e Entry) MachineID() string { return timeline.MachineID(e.Namespace, e.Machine) }

// Event returns what was stored.
func (e Entry) Event() timeline.Event {
	mac, _ := net.ParseMAC(e.MAC) // Some events have none.
	return timeline.Event{
		At: e.At, Machine: e.Machine, Namespace: e.Namespace, MAC: mac, Stage: e.Stage, Kind: e.Kind,
		Detail: e.Detail, Done: e.Done, Total: e.Total, Advice: e.Advice,
		FromIPXE: e.FromIPXE, FromISO: e.FromISO, Netboots: e.Netboots, Begins: e.Begins, Arch: e.Arch,
	}
}

// EntryOf returns an event as it is stored.
func EntryOf(e timeline.Event) Entry {
	return Entry{
		At: e.At, Machine: e.Machine, Namespace: e.Namespace, MAC: e.MAC.String(), Stage: e.Stage, Kind: e.Kind,
		Detail: e.Detail, Done: e.Done, Total: e.Total, Advice: e.Advice,
		FromIPXE: e.FromIPXE, FromISO: e.FromISO, Netboots: e.Netboots, Begins: e.Begins, Arch: e.Arch,
	}
}

// Writer appends events to a journal.
type Writer struct {
	file   *lumberjack.Logger
	log    *zap.Logger
	failed bool
}

// NewWriter opens the journal in stateDir.
func NewWriter(stateDir string, log *zap.Logger) *Writer {
	file := &lumberjack.Logger{Filename: filepath.Join(stateDir, FileName), MaxSize: partMegabytes, MaxBackups: 1}
	// This ends the half line that a crash may have left. Record reports a failure.
	_, _ = file.Write([]byte("\n"))
	return &Writer{file: file, log: log}
}

// Record stores an event. A journal that cannot be written does not stop an
// install, and goes on once there is room again.
func (w *Writer) Record(e timeline.Event) {
	if w.failed {
		_, _ = w.file.Write([]byte("\n")) // That write may have left half a line, too.
	}
	// An Encoder that has failed once never writes again.
	err := json.NewEncoder(w.file).Encode(EntryOf(e))
	if err != nil && !w.failed {
		w.log.Error("could not write the journal", zap.Error(err))
	}
	w.failed = err != nil
}

// Close closes the file.
func (w *Writer) Close() error { return w.file.Close() }

// Read returns the entries in stateDir, oldest first.
func Read(stateDir string) (entries []Entry, err error) {
	files, err := os.ReadDir(stateDir)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		if isPart, _ := filepath.Match(Parts, file.Name()); isPart { // The pattern is well formed.
			if _, err := readFrom(filepath.Join(stateDir, file.Name()), 0, func(e Entry) { entries = append(entries, e) }); err != nil {
				return nil, err
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.At.Compare(b.At) })
	return entries, nil
}

// readFrom returns where the next whole line will start.
func readFrom(path string, offset int64, visit func(Entry)) (int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if size < offset {
		offset = 0 // A new part has begun.
	}
	for lines := bufio.NewReader(io.NewSectionReader(file, offset, size-offset)); err == nil; {
		var line []byte
		// A run that is writing now leaves half a line at the end, and a crash one anywhere.
		if line, err = lines.ReadBytes('\n'); errors.Is(err, io.EOF) {
			return offset, nil
		}
		offset += int64(len(line))
		if entry := (Entry{}); json.Unmarshal(line, &entry) == nil {
			visit(entry)
		}
	}
	return offset, err
}
