package shell

import (
	"os/exec"
	"testing"
)

func TestShellReadsTheTextBack(t *testing.T) {
	for _, text := range []string{"", "eth0.120", "a b", "it's", "a$HOME`true`b", `br\x2d0`, "a*", "a\nb"} {
		got, err := exec.Command("sh", "-c", "printf '[%s]' "+Word(text)+" end").Output()
		if want := "[" + text + "][end]"; err != nil || string(got) != want {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
}
