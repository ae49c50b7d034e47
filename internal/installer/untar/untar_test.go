package untar

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path"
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

func TestAFileThatWasPackedTwiceIsKept(t *testing.T) {
	root, archive := t.TempDir(), shell(t, t.TempDir(), "mkdir a; echo text > a/file; tar -c a a/file")
	must(t, Unpack(strings.NewReader(archive), root, "/"))
	if got := shell(t, root, "cat a/file"); got != "text\n" {
		t.Errorf("got %q", got)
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

// FuzzUnpack takes an entry a line: its type, its name, and where a link leads.
// The root lies deeper in the test's folder than the names can climb.
func FuzzUnpack(f *testing.F) {
	f.Add("2 up ..\n0 up/file\n5 up/folder")
	f.Add("2 link ../file\n1 hard link\n0 hard\n5 link")
	f.Add("0 a\n1 a a\n1 b ../file\n5 ..")
	f.Fuzz(func(t *testing.T, listing string) {
		const depth = 8
		if strings.Count(listing, "..") > depth {
			return
		}
		outside := t.TempDir()
		root := filepath.Join(outside, strings.Repeat("deep/", depth), "root")
		must(t, errors.Join(os.MkdirAll(root, 0o755), os.WriteFile(filepath.Join(root, "../file"), []byte("kept"), 0o600)))
		var archive bytes.Buffer
		writer := tar.NewWriter(&archive)
		for line := range strings.Lines(listing) {
			words := append(strings.Fields(line), "0", "", "")
			header := tar.Header{Typeflag: words[0][0], Name: words[1], Linkname: words[2], Mode: 0o755, Uid: os.Getuid(), Gid: os.Getgid()}
			if path.IsAbs(header.Linkname) {
				header.Linkname = outside + header.Linkname
			}
			_ = writer.WriteHeader(&header) // What tar cannot hold is left out.
		}
		const describeOutside = `find . -name root -prune -o -printf '%p %M %n %s\n'`
		before := shell(t, outside, describeOutside)
		err := Unpack(&archive, root, "/")
		if after := shell(t, outside, describeOutside); after != before {
			t.Errorf("outside the root there was\n%sand is\n%s(%v)", before, after, err)
		}
	})
}
