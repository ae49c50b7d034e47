// Package journal keeps machines' timelines and output in the state folder, one
// JSON object to a line, so that they can be read during a run and after it.
package journal

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/ingot/ingot/internal/arch"
	"github.com/ingot/ingot/internal/timeline"
)

const (
	// FileName is the newest part of the journal. One older part is kept beside it.
	FileName = "timeline.jsonl"
	// sideParts matches those of processes that do not hold the state folder.
	sideParts = "timeline_*.jsonl"
	// partMegabytes bounds the disk that a talkative machine can fill.
	partMegabytes = 32
	maxLineBytes  = 1 << 20
)

// Entry is one stored event.
type Entry struct {
	At       time.Time      `json:"at"`
	Machine  string         `json:"machine,omitempty"`
	MAC      string         `json:"mac,omitempty"`
	Stage    timeline.Stage `json:"stage,omitempty"`
	Kind     timeline.Kind  `json:"kind"`
	Detail   string         `json:"detail,omitempty"`
	Done     int64          `json:"done,omitempty"`
	Total    int64          `json:"total,omitempty"`
	Advice   []string       `json:"advice,omitempty"`
	FromIPXE bool           `json:"fromIPXE,omitempty"`
	Begins   bool           `json:"begins,omitempty"`
	Arch     arch.Arch      `json:"arch,omitempty"`
}

// Event returns what was stored.
func (e Entry) Event() timeline.Event {
	mac, _ := net.ParseMAC(e.MAC) // Some events have none.
	return timeline.Event{
		At: e.At, Machine: e.Machine, MAC: mac, Stage: e.Stage, Kind: e.Kind,
		Detail: e.Detail, Done: e.Done, Total: e.Total, Advice: e.Advice, FromIPXE: e.FromIPXE, Begins: e.Begins, Arch: e.Arch,
	}
}

// EntryOf returns an event as it is stored.
func EntryOf(e timeline.Event) Entry {
	return Entry{e.At, e.Machine, e.MAC.String(), e.Stage, e.Kind, e.Detail, e.Done, e.Total, e.Advice, e.FromIPXE, e.Begins, e.Arch}
}

// Writer appends events to a journal.
type Writer struct {
	file    *lumberjack.Logger
	encoder *json.Encoder
	log     *zap.Logger
	failed  bool
}

// NewWriter opens the journal in stateDir.
func NewWriter(stateDir string, log *zap.Logger) *Writer {
	return newWriter(filepath.Join(stateDir, FileName), log)
}

// NewSideWriter opens a part of the journal for a process that does not hold stateDir.
func NewSideWriter(stateDir, name string, log *zap.Logger) *Writer {
	return newWriter(filepath.Join(stateDir, strings.Replace(sideParts, "*", name, 1)), log)
}

func newWriter(path string, log *zap.Logger) *Writer {
	file := &lumberjack.Logger{Filename: path, MaxSize: partMegabytes, MaxBackups: 1}
	// This ends the half line that a crash may have left. Record reports a failure.
	_, _ = file.Write([]byte("\n"))
	return &Writer{file: file, encoder: json.NewEncoder(file), log: log}
}

// Record stores an event. A journal that cannot be written does not stop an install.
func (w *Writer) Record(e timeline.Event) {
	err := w.encoder.Encode(EntryOf(e))
	if err != nil && !w.failed {
		w.log.Error("could not write the journal", zap.Error(err))
	}
	w.failed = err != nil
}

// Close closes the file.
func (w *Writer) Close() error { return w.file.Close() }

// Read calls visit with each entry in stateDir, oldest first.
func Read(stateDir string, visit func(Entry)) error {
	var entries []Entry
	files, err := os.ReadDir(stateDir)
	if err != nil {
		return err
	}
	for _, file := range files {
		if name := file.Name(); strings.HasPrefix(name, "timeline") && filepath.Ext(name) == filepath.Ext(FileName) {
			if err := readPart(filepath.Join(stateDir, name), func(e Entry) { entries = append(entries, e) }); err != nil {
				return fmt.Errorf("reading %s: %w", name, err)
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.At.Compare(b.At) })
	for _, entry := range entries {
		visit(entry)
	}
	return nil
}

func readPart(path string, visit func(Entry)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxLineBytes)
	for lines.Scan() {
		// A crash, or a run that is writing now, leaves half a line.
		var entry Entry
		if json.Unmarshal(lines.Bytes(), &entry) == nil {
			visit(entry)
		}
	}
	return lines.Err()
}
