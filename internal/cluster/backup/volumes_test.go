package backup

import (
	"archive/tar"
	"bytes"
	"io"
	"net/netip"
	"os/exec"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func TestAVolumeWithAFilesystemOfItsOwnIsSavedAsAFolder(t *testing.T) {
	node := t.TempDir()
	run := func(script string, input io.Reader) ([]byte, error) {
		shell := exec.Command("sh", "-euc", script, "sh", node+"/volumes")
		shell.Dir, shell.Stdin = node, input
		return shell.Output()
	}
	_, err := run(`mkdir -p mounted volumes/pvc-old volumes/.sizes volumes/.on-volume-disk; ln -s ../mounted volumes/pvc-new
		echo old >volumes/pvc-old/file; echo new >mounted/file; ln mounted/file mounted/link; ln -s /etc mounted/way-out
		echo 9 >volumes/.sizes/pvc-new; touch volumes/.on-volume-disk/pvc-new`, nil)
	saved, saveErr := run(volumesScript, nil)
	must(t, err, saveErr)

	var file bytes.Buffer
	compressor, err := zstd.NewWriter(&file)
	archive, members := tar.NewWriter(compressor), tar.NewReader(bytes.NewReader(saved))
	must(t, err, Source{}.add(archive, headMember, int64(len(firstFormat)), strings.NewReader(firstFormat)))
	for member, err := members.Next(); err == nil; member, err = members.Next() {
		must(t, copyMember(archive, member, members, ".", volumesFolder+"/cp"))
	}
	must(t, archive.Close(), compressor.Close())

	for keepsVolumeDisk, want := range map[bool]string{
		false: ".sizes/pvc-new f pvc-new/file f pvc-new/link f pvc-new/way-out l pvc-old/file f",
		true:  ".sizes/pvc-new f pvc-old/file f",
	} {
		var data bytes.Buffer
		must(t, WriteNodeData(&data, bytes.NewReader(file.Bytes()), "cp", netip.Addr{}, t.TempDir(), keepsVolumeDisk))
		got, err := run(`rm -rf var; tar --zstd -x; find .`+nodeVolumes+` ! -type d -printf '%P %y\n' | LC_ALL=C sort | xargs`, &data)
		if strings.TrimSpace(string(got)) != want {
			t.Errorf("keeping the volume disk, %v: got %s, %v; want %s", keepsVolumeDisk, got, err, want)
		}
	}
	if _, err := run("rm -r mounted\n"+volumesSizeScript, nil); err == nil {
		t.Error("a volume that is not mounted is passed over")
	}
}

func TestANodeWithNoVolumeIsSaved(t *testing.T) {
	saved, err := exec.Command("sh", "-euc", volumesScript, "sh", t.TempDir()+"/volumes").Output()
	if err != nil || !bytes.HasSuffix(saved, []byte(wholeMark)) {
		t.Errorf("got %d bytes and %v, want a whole archive", len(saved), err)
	}
}
