// Package container runs a program in a root of its own, with every privilege
// and the host's network and devices. It keeps the program from nothing: it only
// gives it the surroundings that it expects, and ends all that it started.
package container

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	// starterName is what Run calls the copy of this program that becomes the container.
	starterName = "ingot-container"
	// drainLimit lets a serial console take a full pipe, and ends the wait for a
	// process that has left the container with the pipe open.
	drainLimit = 15 * time.Second
	// The tail of the output that an error repeats.
	tailLines, tailLineLength = 10, 300
)

// Spec is what to run.
type Spec struct {
	// Root is a folder of the host.
	Root string
	Args []string
	// Env is NAME=VALUE, of which the last for a name counts.
	Env []string
	// Dir is made if it is missing.
	Dir string
	// User is USER or USER:GROUP, by name or number. The default is root.
	User   string
	Mounts []Mount
	// HostPID lets the program see the host's processes.
	HostPID bool
}

// Run returns once the program and all that it started have ended. The end of
// ctx kills them. The calling program must start with Main.
func Run(ctx context.Context, spec Spec, output func(line string)) error {
	if len(spec.Args) == 0 {
		return errors.New("the image names no program to run: give the action a command")
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	tail := make(chan string, 1)
	go func() { tail <- follow(reader, output) }()
	err = errors.Join(supervise(ctx, spec, writer), writer.Close(), reader.SetReadDeadline(time.Now().Add(drainLimit)))
	if last := <-tail; err != nil && last != "" {
		return fmt.Errorf("%s: %w; its last output:\n%s", spec.Args[0], err, last)
	} else if err != nil {
		return fmt.Errorf("%s: %w, with no output", spec.Args[0], err)
	}
	return nil
}

func supervise(ctx context.Context, spec Spec, output *os.File) error {
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args, cmd.Env, cmd.Stdout, cmd.Stderr = []string{starterName}, []string{}, output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWUTS, Setsid: true}
	if !spec.HostPID {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWPID
	}
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	// The starter waits for its Spec, so the namespace is still there.
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/mnt", cmd.Process.Pid))
	if err != nil {
		return errors.Join(err, input.Close(), cmd.Wait())
	}
	defer namespace.Close()
	err = errors.Join(json.NewEncoder(input).Encode(spec), input.Close(), cmd.Wait())
	// Its group has those that went into the host's namespace.
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // It is usually empty.
	return errors.Join(err, killAllIn(namespace))
}

// killAllIn does for a mount namespace what the kernel does for one of processes.
func killAllIn(namespace *os.File) error {
	own, err := namespace.Stat()
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(drainLimit); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		links, _ := filepath.Glob("/proc/[0-9]*/ns/mnt") // The pattern is sound.
		left := 0
		for _, link := range links {
			if theirs, err := os.Stat(link); err == nil && os.SameFile(own, theirs) {
				pid, _ := strconv.Atoi(strings.Split(link, "/")[2])
				_ = syscall.Kill(pid, syscall.SIGKILL) // It may have ended.
				left++
			}
		}
		if left == 0 {
			return nil
		}
	}
	return errors.New("a process that it started cannot be killed, which a failing disk may cause")
}

// follow passes on each line, a long one in pieces, and returns the last few.
func follow(pipe *os.File, output func(string)) string {
	var tail []string
	for lines := bufio.NewReader(pipe); ; {
		piece, _, err := lines.ReadLine()
		if err != nil {
			return strings.Join(tail, "\n")
		}
		line := string(piece)
		output(line)
		tail = append(tail[max(0, len(tail)+1-tailLines):], fmt.Sprintf("%.*s", tailLineLength, line))
	}
}
