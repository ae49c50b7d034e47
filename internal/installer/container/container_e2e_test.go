//go:build e2e

package container

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	Main()
	m.Run()
}

func busyboxRoot(t *testing.T) string {
	cmd := exec.Command("sh", "-euc", `mkdir bin etc; cp "$(command -v busybox)" bin; chmod 755 .
		for library in $(ldd bin/busybox | grep -o '/[^ ]*'); do cp --parents "$library" .; done
		for applet in sh sleep setsid id cat touch; do ln -s busybox bin/$applet; done
		echo app:x:12:34::/home/app:/bin/sh > etc/passwd; echo extra:x:56:app > etc/group`)
	cmd.Dir = t.TempDir()
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return cmd.Dir
}

func TestTheProgramGetsItsSurroundings(t *testing.T) {
	root, shared := busyboxRoot(t), t.TempDir()+"/missing"
	volumes := []Mount{{shared, "/rw", false}, {shared, "/ro", true}}
	for _, test := range []struct {
		spec         Spec
		script, want string
	}{
		{Spec{Dir: "/work", Env: []string{"A=1", "A=2 = two"}}, "echo $$ $PWD $A $(cat /proc/1/comm)", "1 /work 2 = two sh"},
		{Spec{HostPID: true}, "test $$ != 1 && test -d /proc/$PPID && echo seen", "seen"},
		{Spec{User: "app"}, "echo $(id -u) $(id -G) $HOME", "12 34 56 /home/app"},
		{Spec{User: "99:extra"}, "echo $(id -u) $(id -G)", "99 56"},
		{Spec{Mounts: volumes}, "echo shared > /rw/file; touch /ro/file 2> /dev/null || cat /ro/file", "shared"},
	} {
		var lines []string
		test.spec.Root, test.spec.Args = root, []string{"sh", "-c", test.script}
		if err := Run(t.Context(), test.spec, func(line string) { lines = append(lines, line) }); err != nil || strings.Join(lines, "\n") != test.want {
			t.Errorf("%s: got %q, %v, want %q", test.script, lines, err, test.want)
		}
	}
}

func TestAFailureHasItsStatusAndLastWords(t *testing.T) {
	root := busyboxRoot(t)
	for want, spec := range map[string]Spec{
		"exit status 3; its last output:\nfirst\nlast": {Args: []string{"sh", "-c", "echo first; echo -n last >&2; exit 3"}},
		`"bash": executable file not found`:            {Args: []string{"bash"}},
		`user "nobody"`:                                {Args: []string{"id"}, User: "nobody"},
		"give the action a command":                    {},
	} {
		spec.Root = root
		if err := Run(t.Context(), spec, func(string) {}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestNoProcessOutlivesATimeOut(t *testing.T) {
	root := busyboxRoot(t)
	for _, hostPID := range []bool{false, true} {
		marker := rand.Text()
		ctx, cancel := context.WithCancel(t.Context())
		script := "setsid sh -c 'echo started; sleep 100; echo " + marker + "' & sleep 100"
		if Run(ctx, Spec{Root: root, Args: []string{"sh", "-c", script}, HostPID: hostPID}, func(string) { cancel() }) == nil {
			t.Error("a killed program has succeeded")
		}
		cancel()
		processes, _ := os.ReadDir("/proc")
		for _, process := range processes {
			if args, _ := os.ReadFile("/proc/" + process.Name() + "/cmdline"); strings.Contains(string(args), marker) {
				t.Errorf("with HostPID %t, process %s is left: %q", hostPID, process.Name(), args)
			}
		}
	}
}
