package guest

import (
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/sys/unix"
)

// consolePatience bounds the wait for a serial port that has stopped sending.
const consolePatience = time.Second

// consoles writes to every terminal that someone may be watching. /dev/console
// would reach only the last one in the kernel's arguments.
type consoles []*os.File

func openConsoles() consoles {
	kernels := kernelConsoles()
	// Many BMCs show the second serial port.
	names := append([]string{"tty0", "ttyS0", "ttyS1"}, kernels...)
	slices.Sort(names)
	var open consoles
	for _, name := range slices.Compact(names) {
		fd, err := unix.Open("/dev/"+name, unix.O_WRONLY|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		// A serial port that the machine lacks opens, but has no settings.
		settings, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		if err == nil && !slices.Contains(kernels, name) {
			settings.Cflag = settings.Cflag&^unix.CBAUD | unix.B115200 | unix.CLOCAL
			err = unix.IoctlSetTermios(fd, unix.TCSETS, settings)
		}
		if err != nil {
			unix.Close(fd)
			continue
		}
		open = append(open, os.NewFile(uintptr(fd), name))
	}
	return open
}

func kernelConsoles() []string { return strings.Fields(attribute("/sys/class/tty/console/active")) }

// besideKernels returns those that miss the kernel's messages, since Linux writes to one serial port only.
func (c consoles) besideKernels() consoles {
	kernels := kernelConsoles()
	return slices.DeleteFunc(slices.Clone(c), func(console *os.File) bool { return slices.Contains(kernels, console.Name()) })
}

// Write never fails: a broken console must not stop the others, or the install.
func (c consoles) Write(text []byte) (int, error) {
	for _, console := range c {
		_ = console.SetWriteDeadline(time.Now().Add(consolePatience))
		_, _ = console.Write(text)
	}
	return len(text), nil
}

// newLogger stamps lines with the time since boot, as the kernel does, since the
// machine's clock may be wrong.
func newLogger(out io.Writer) *zap.Logger {
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{
		TimeKey:          "time",
		LevelKey:         "level",
		MessageKey:       "message",
		EncodeTime:       encodeUptime,
		EncodeLevel:      zapcore.CapitalLevelEncoder,
		EncodeDuration:   zapcore.StringDurationEncoder,
		ConsoleSeparator: " ",
	})
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(out)), zap.InfoLevel))
}

func encodeUptime(_ time.Time, line zapcore.PrimitiveArrayEncoder) {
	var now unix.Timespec
	if unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) == nil {
		line.AppendString(stamp(time.Duration(now.Nano())))
	}
}
