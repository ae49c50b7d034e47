package nodeimage

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"

	"go.uber.org/zap"
)

const (
	// tailLines is how much of a failed program's output the user sees.
	tailLines = 20
	// stepPrefix marks the lines with which the recipe announces its steps.
	stepPrefix = "step: "
)

// run runs cmd. If it fails, the error ends with the last of its output.
func run(cmd *exec.Cmd, log *zap.Logger, progress func(step string)) error {
	program := filepath.Base(cmd.Path)
	reader, writer := io.Pipe()
	cmd.Stdout, cmd.Stderr = writer, writer
	result := make(chan error, 1)
	go func() {
		result <- cmd.Run()
		writer.Close()
	}()
	var tail []string
	for lines := bufio.NewReader(reader); ; {
		// An overlong line comes in pieces.
		piece, _, err := lines.ReadLine()
		if err != nil {
			break
		}
		line := string(piece)
		log.Debug(line, zap.String("program", program))
		if step, ok := strings.CutPrefix(line, stepPrefix); ok {
			progress(step)
		}
		tail = append(tail[max(0, len(tail)-tailLines+1):], line)
	}
	if err := <-result; err != nil {
		return fmt.Errorf("%s failed (%w); its output ends:\n  %s", program, err, strings.Join(tail, "\n  "))
	}
	return nil
}
