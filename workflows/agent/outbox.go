package agent

import (
	"context"
	"strings"
	"sync"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ingot/ingot/workflows/internal/protocol"
)

// maxWaitingLines bounds an outbox. Past it the oldest lines go.
const maxWaitingLines = 1000

// outbox holds the agent's and the kernel's log until the admin machine has it.
type outbox struct {
	mu    sync.Mutex
	lines []string

	// sending keeps the pieces in order, and guards unsent.
	sending sync.Mutex
	unsent  string
}

func (o *outbox) core() zapcore.Core {
	format := zapcore.EncoderConfig{MessageKey: "message", LevelKey: "level", EncodeLevel: zapcore.LowercaseLevelEncoder, ConsoleSeparator: " "}
	return zapcore.NewCore(zapcore.NewConsoleEncoder(format), zapcore.AddSync(o), zap.InfoLevel)
}

// Write takes one entry of a logger.
func (o *outbox) Write(entry []byte) (int, error) {
	o.add(string(entry))
	return len(entry), nil
}

func (o *outbox) add(line string) {
	line = strings.TrimRight(line[:min(len(line), protocol.MaxMessage)], "\n") + "\n"
	o.mu.Lock()
	defer o.mu.Unlock()
	o.lines = append(o.lines[max(0, len(o.lines)+1-maxWaitingLines):], line)
}

// take removes as many lines as one request holds.
func (o *outbox) take() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	var text strings.Builder
	for len(o.lines) > 0 && text.Len()+len(o.lines[0]) <= protocol.MaxOutput {
		text.WriteString(o.lines[0])
		o.lines = o.lines[1:]
	}
	return text.String()
}

// send empties the outbox. What does not arrive waits for the next call.
func (o *outbox) send(ctx context.Context, client *protocol.Client) {
	o.sending.Lock()
	defer o.sending.Unlock()
	ctx, cancel := context.WithTimeout(ctx, 5*heartbeat)
	defer cancel()
	for {
		if o.unsent == "" {
			o.unsent = o.take()
		}
		if o.unsent == "" || client.Output(ctx, o.unsent) != nil {
			return
		}
		o.unsent = ""
	}
}

// keepSending sends now and then, until stop is called.
func (o *outbox) keepSending(ctx context.Context, client *protocol.Client) (stop func()) {
	running, cancel := context.WithCancel(ctx)
	var sender sync.WaitGroup
	sender.Go(func() {
		for pause(running, heartbeat) == nil {
			o.send(ctx, client)
		}
	})
	return func() {
		cancel()
		sender.Wait()
	}
}
