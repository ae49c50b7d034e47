package textfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func write(t *testing.T, data string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEncodingsAndLineEnds(t *testing.T) {
	for _, data := range []string{"ä\nb\n", "\ufeffä\r\nb\r", "\xff\xfe\xe4\x00\r\x00\n\x00b\x00\n\x00", "\xfe\xff\x00\xe4\x00\n\x00b\x00\n"} {
		if got, findings := Read(write(t, data), int64(len(data))); got != "ä\nb\n" || findings != nil {
			t.Errorf("%q: got %q, %v", data, got, findings)
		}
	}
}

func TestRefusals(t *testing.T) {
	for path, want := range map[string]string{
		write(t, "a\nb\xe4\n"):               ":2: error: this line is not valid UTF-8",
		write(t, "PK\x03\x04\x00"):           "workbook",
		write(t, strings.Repeat("a", 1025)):  "limit of 1.0 KiB",
		"/dev/zero":                          "limit of 1.0 KiB",
		t.TempDir():                          "is a directory",
		filepath.Join(t.TempDir(), "absent"): "no such file",
	} {
		if got, findings := Read(path, 1024); got != "" || len(findings) != 1 || !strings.Contains(findings[0].String(), want) {
			t.Errorf("got %q, %v, want %q", got, findings, want)
		}
	}
}
