package agent

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/ingot/ingot/internal/installer/container"
	"github.com/ingot/ingot/internal/lab/layouttest"
	"github.com/ingot/ingot/workflows/internal/protocol"
)

const (
	sysBlock         = "/sys/block"
	isolatedVariable = "INGOT_TEST_HIDES_DISKS"
)

// TestMain hides this host's disks, so that the agent finds only those that a test has made.
func TestMain(m *testing.M) {
	container.Main()
	var err error
	if os.Getenv(isolatedVariable) == "" {
		err = rerunWithOwnMounts()
	} else if err = unix.Mount("tmpfs", sysBlock, "tmpfs", 0, ""); err == nil {
		m.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "the tests in a mount namespace:", err)
		os.Exit(1)
	}
}

func rerunWithOwnMounts() error {
	// The parent-death signal follows the thread that forked.
	runtime.LockOSThread()
	cmd := exec.Command("unshare", "--mount")
	if os.Geteuid() != 0 {
		cmd.Args = append(cmd.Args, "--map-root-user")
	}
	cmd.Args = append(cmd.Args, os.Args...)
	cmd.Env = append(os.Environ(), isolatedVariable+"=1")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd.Run()
}

func shell(t *testing.T, script string, args ...string) {
	t.Helper()
	layouttest.Run(t, "", "sh", append([]string{"-euc", script}, args...)...)
}

// loadingHost keeps what it was given to boot.
type loadingHost struct {
	Host
	loaded string
}

func (*loadingHost) SettleDevices(context.Context) error { return nil }

func (*loadingHost) LoadExtraModules(context.Context) error { return nil }

func (*loadingHost) Kexec() error { return nil }

func (h *loadingHost) LoadKernel(kernel, initrd *os.File, commandLine string) error {
	content, err := io.ReadAll(io.MultiReader(kernel, initrd))
	h.loaded = string(content) + commandLine
	return err
}

func actionsOn(t *testing.T, host Host, engine http.Handler) *actions {
	server := httptest.NewTLSServer(engine)
	t.Cleanup(server.Close)
	address := netip.MustParseAddrPort(server.Listener.Addr().String())
	return &actions{client: protocol.NewClient(address, sha256.Sum256(server.Certificate().RawSubjectPublicKeyInfo)), host: host, log: zap.NewNop(), console: zap.NewNop()}
}

// order returns an action on a device. settings are variables' names and values in turn.
func order(image, device string, settings ...string) protocol.Action {
	env := map[string]string{
		"DEST_DISK": device, "BLOCK_DEVICE": device, "FS_TYPE": "ext4", "CHROOT": "y", "CMD_LINE": "true", "REIMAGE": "true",
		"DEST_PATH": "/etc/a", "UID": "0", "GID": "0", "MODE": "0644", "DIRMODE": "0755",
	}
	for i := 0; i < len(settings); i += 2 {
		env[settings[i]] = settings[i+1]
	}
	return protocol.Action{Image: image, Install: "uid/1", Environment: env}
}

func last(action protocol.Action) protocol.Action {
	action.Finishes, action.Last = true, true
	return action
}

// fileMachine is a machine whose drives are files. It takes the place of /dev, so its test cannot be parallel.
type fileMachine struct {
	*testing.T
	dir string
	// image is what the admin machine serves.
	image string
	// onMessage hears what the agent tells the user.
	onMessage func(string)
	// onWriting hears each call at which the admin machine would record an install.
	onWriting func(drive string)
}

func newFileMachine(t *testing.T) *fileMachine {
	m := &fileMachine{T: t, dir: t.TempDir(), onMessage: func(string) {}, onWriting: func(string) {}}
	m.image = filepath.Join(m.dir, "image")
	shell(t, `cd "$0"; truncate -s 8M image; sgdisk -n 1:2048:+4M -t 1:8304 image
		mkdir dev virtio usb; for node in null urandom; do touch dev/$node; mount --bind /dev/$node dev/$node; done`, m.dir)
	must(t, unix.Mount(m.dir+"/dev", "/dev", "", unix.MS_BIND|unix.MS_REC, ""))
	t.Cleanup(func() {
		m.plug()
		must(t, unix.Unmount("/dev", unix.MNT_DETACH))
		shell(t, `umount "$0/dev/null" "$0/dev/urandom"`, m.dir)
	})
	return m
}

// drive returns the file of the drive with that serial number, which is blank when new.
func (m *fileMachine) drive(serial string) string {
	path := filepath.Join(m.dir, serial)
	shell(m.T, `truncate -s 320M "$0"`, path)
	return path
}

// fill gives a drive data at its start and far beyond.
func (m *fileMachine) fill(serial string) {
	shell(m.T, `for at in 1 300; do echo data | dd of="$0" bs=1M seek=$at conv=notrunc status=none; done`, m.drive(serial))
}

// plug shows these drives as /dev/sda, /dev/sdb and so on. One whose serial number starts with USB is removable.
func (m *fileMachine) plug(serials ...string) {
	shell(m.T, `rm -rf "$1"/* "$0"/dev/sd?`, m.dir, sysBlock)
	for i, serial := range serials {
		removable := map[bool]string{true: "1", false: "0"}[strings.HasPrefix(serial, "USB")]
		shell(m.T, `mkdir -p "$1/$2/queue" "$0/device-$3"; cd "$1/$2"
			echo 655360 > size; echo 512 > queue/logical_block_size; echo "$3" > serial; echo "$4" > removable
			ln -s "$0/device-$3" device; ln -sfn "$0/virtio" device/subsystem; ln -s "$5" "$0/dev/$2"`,
			m.dir, sysBlock, "sd"+string(rune('a'+i)), serial, removable, m.drive(serial))
	}
}

// start begins a new boot.
func (m *fileMachine) start() *actions {
	return actionsOn(m.T, &loadingHost{}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var call struct {
			protocol.Progress
			protocol.ImageRequest
		}
		if json.NewDecoder(r.Body).Decode(&call) == nil {
			m.onMessage(call.Message)
		}
		if r.URL.Path == protocol.WritingPath || r.URL.Path == protocol.ImagePath && !call.Announces {
			m.onWriting(call.Disk)
		}
		_ = json.NewEncoder(w).Encode(protocol.Image{URL: m.image})
	}))
}

// boot runs one action in a new boot, for a state that knows these installs.
func (m *fileMachine) boot(ctx context.Context, action protocol.Action, known ...string) protocol.Result {
	a := m.start()
	defer a.close()
	a.knownInstalls = known
	return a.run(ctx, action)
}

// install returns a task that is only an image, with no consent but that in settings.
func install(id, device string, settings ...string) protocol.Action {
	action := last(order("image2disk", device, append([]string{"REIMAGE", "", "DEFER_PARTITION_TABLE", "false"}, settings...)...))
	action.Install = id
	return action
}

func wipe(device, installedBy string, settings ...string) protocol.Action {
	action := order("wipe-disk", device, append([]string{"REIMAGE", "", "INSTALLED_BY", installedBy}, settings...)...)
	action.Install = "wiper/1"
	return action
}

func (m *fileMachine) do(action protocol.Action, known ...string) {
	m.Helper()
	if result := m.boot(m.Context(), action, known...); result.Failed || result.AlreadyInstalled {
		m.Fatalf("got %+v, want it done", result)
	}
}

// leaves runs an action that must not change the drive with that serial number.
func (m *fileMachine) leaves(serial string, action protocol.Action, known ...string) protocol.Result {
	m.Helper()
	before := checksum(m.T, m.drive(serial))
	result := m.boot(m.Context(), action, known...)
	if checksum(m.T, m.drive(serial)) != before {
		m.Fatalf("the drive %s has changed: %+v", serial, result)
	}
	return result
}

func (m *fileMachine) wantBlank(serial string) {
	m.Helper()
	if checksum(m.T, m.drive(serial)) != checksum(m.T, m.drive("new")) {
		m.Errorf("the drive %s is not all zeros", serial)
	}
}

// checksum covers the blocks of a file that are not zeros, and their places. It passes over holes, which is quick.
func checksum(t *testing.T, path string) uint32 {
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	sum, block, zeros := crc32.NewIEEE(), make([]byte, 4096), make([]byte, 4096)
	for offset := int64(0); ; offset += int64(len(block)) {
		if offset, err = file.Seek(offset, unix.SEEK_DATA); errors.Is(err, unix.ENXIO) {
			return sum.Sum32()
		}
		must(t, err)
		_, err = io.ReadFull(file, block)
		must(t, err)
		if !bytes.Equal(block, zeros) {
			sum.Write(append(fmt.Append(nil, offset), block...))
		}
	}
}

func wantRefused(t *testing.T, result protocol.Result) {
	t.Helper()
	wantFailure(t, result, "--reimage=MACHINE")
	if !result.Refused {
		t.Errorf("got %+v, want it marked as refused", result)
	}
}
