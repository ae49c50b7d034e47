package untar

import (
	"archive/tar"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-euc", script)
	cmd.Dir = dir
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const describe = `find . -mindepth 1 \( -type d -printf '%p %M %U:%G\n' -o -printf '%p %M %U:%G %n %s %l %Ts\n' \) | sort`

func TestWhatGNUTarPackedComesBack(t *testing.T) {
	source := t.TempDir()
	shell(t, source, `mkdir -p a/b; echo text > a/b/file; chmod 4751 a/b/file; chmod 1777 a; ln a/b/file hard
		ln -s /a/b/file soft; mkfifo pipe; truncate -s 3M sparse; touch -d 2020-02-02 sparse`)
	for _, compression := range []string{"", "--gzip", "--zstd"} {
		root, archive := t.TempDir(), shell(t, source, "tar --sparse -c "+compression+" .")
		must(t, Unpack(strings.NewReader(archive), root, "/opt"))
		if got, want := shell(t, filepath.Join(root, "opt"), describe), shell(t, source, describe); got != want {
			t.Errorf("%q: got\n%swant\n%s", compression, got, want)
		}
		if compression != "" && Unpack(strings.NewReader(archive[:len(archive)-3]), root, "/") == nil {
			t.Errorf("%q: an archive without its end was taken", compression)
		}
	}
}

func archiveOf(t *testing.T, headers ...tar.Header) *bytes.Buffer {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, header := range headers {
		header.Mode, header.Uid, header.Gid = 0o755, os.Getuid(), os.Getgid()
		must(t, writer.WriteHeader(&header))
	}
	must(t, writer.Close())
	return &archive
}

func TestLinksAreFollowedWithinTheRoot(t *testing.T) {
	outside := t.TempDir()
	root := filepath.Join(outside, "root")
	shell(t, outside, "echo kept > file; mkdir -p root/usr/lib; ln -s /usr/lib root/lib; ln -s $PWD/file root/replaced")
	must(t, Unpack(archiveOf(t,
		tar.Header{Name: "lib/", Typeflag: tar.TypeDir},
		tar.Header{Name: "lib/unit"},
		tar.Header{Name: "hard", Typeflag: tar.TypeLink, Linkname: "lib/unit"},
		tar.Header{Name: "replaced"},
		tar.Header{Name: "../dotted"},
		tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: "../.."},
		tar.Header{Name: "up/linked"},
	), root, "/"))
	const want = "./file 5\n./root/dotted 0\n./root/hard 0\n./root/linked 0\n./root/replaced 0\n./root/usr/lib/unit 0\n"
	if got := shell(t, outside, `test -L root/lib; find . -type f -printf '%p %s\n' | sort`); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	if Unpack(archiveOf(t, tar.Header{Name: "out", Typeflag: tar.TypeLink, Linkname: "../file"}), root, "/") == nil {
		t.Error("a hard link reached a file outside the root")
	}
}

func TestWhatIsNoArchiveIsRefused(t *testing.T) {
	for _, text := range []string{"", "<html>Please log in</html>", strings.Repeat("text\n", 500)} {
		if err := Unpack(strings.NewReader(text), t.TempDir(), "/"); err == nil || !strings.Contains(err.Error(), "tar.gz") {
			t.Errorf("%.20q: got %v", text, err)
		}
	}
}
