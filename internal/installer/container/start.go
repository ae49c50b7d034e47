package container

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const (
	defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// exitNotStarted is the status with which a shell says the same.
	exitNotStarted = 127
)

// Main returns at once unless Run started this process, which then becomes the container's program.
func Main() {
	if os.Args[0] != starterName {
		return
	}
	fmt.Fprintln(os.Stderr, start())
	os.Exit(exitNotStarted)
}

// start returns only if it fails.
func start() error {
	var spec Spec
	if err := json.NewDecoder(os.Stdin).Decode(&spec); err != nil {
		return err
	}
	if err := enterRoot(spec.Root, spec.Mounts); err != nil {
		return err
	}
	dir := cmp.Or(spec.Dir, "/")
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.Chdir(dir)); err != nil {
		return err
	}
	home, err := become(cmp.Or(spec.User, "0"))
	if err != nil {
		return fmt.Errorf("the image's user %q: %w", spec.User, err)
	}
	env := map[string]string{"PATH": defaultPath, "HOME": home}
	for _, variable := range spec.Env {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if err := os.Setenv(name, env[name]); err != nil {
			return fmt.Errorf("the variable %q: %w", name, err)
		}
	}
	program, err := exec.LookPath(spec.Args[0])
	if err != nil {
		return err
	}
	return fmt.Errorf("starting %s: %w: check that it is built for this machine, and that its interpreter and libraries are there",
		program, syscall.Exec(program, spec.Args, os.Environ()))
}

// become takes on a user of the present root, and returns that user's home.
func become(name string) (home string, err error) {
	name, group, _ := strings.Cut(name, ":")
	var account *user.User
	if !isNumber(name) {
		if account, err = user.Lookup(name); err != nil {
			return "", err
		}
	} else if account, err = user.LookupId(name); err != nil {
		// A number needs no account.
		account = &user.User{Uid: name, Gid: "0", HomeDir: "/"}
	}
	var others []string
	if group == "" {
		group = account.Gid
		others, _ = account.GroupIds() // An image may have no /etc/group.
	} else if !isNumber(group) {
		named, err := user.LookupGroup(group)
		if err != nil {
			return "", err
		}
		group = named.Gid
	}
	var ids []int
	for _, text := range append([]string{account.Uid, group}, others...) {
		id, err := strconv.Atoi(text)
		if err != nil {
			return "", err
		}
		ids = append(ids, id)
	}
	return account.HomeDir, errors.Join(syscall.Setgroups(ids[1:]), syscall.Setgid(ids[1]), syscall.Setuid(ids[0]))
}

func isNumber(text string) bool {
	_, err := strconv.ParseUint(text, 10, 32)
	return err == nil
}
