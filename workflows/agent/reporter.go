package agent

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/ingot/ingot/workflows/internal/protocol"
)

// FirstBootCommand is the argument with which the installed OS starts the
// agent's program. The program must then call ReportFirstBoot.
const FirstBootCommand = "first-boot"

// The reporter is a copy of the agent, so that it needs nothing of the image but
// systemd. Paths are relative to the installed OS's root.
const (
	reporterDir        = "var/lib/ingot-first-boot"
	reporterProgram    = reporterDir + "/ingot-agent"
	reporterCredential = reporterDir + "/credential.json"
	reporterUnit       = "etc/systemd/system/ingot-first-boot.service"
	reporterUnitLink   = "etc/systemd/system/multi-user.target.wants/ingot-first-boot.service"
)

const reporterUnitText = `[Unit]
Description=Tell Ingot how the first boot goes
ConditionPathExists=/` + reporterCredential + `

[Service]
ExecStart=/` + reporterProgram + " " + FirstBootCommand + "\n"

func plantReporter(root *os.Root, credential protocol.Credential) error {
	credentialJSON, err := json.Marshal(credential)
	if err != nil {
		return err
	}
	return errors.Join(
		removeReporter(root),
		root.MkdirAll(reporterDir, 0o700),
		copySelf(root),
		root.WriteFile(reporterCredential, credentialJSON, 0o600),
		root.MkdirAll(path.Dir(reporterUnitLink), 0o755),
		root.WriteFile(reporterUnit, []byte(reporterUnitText), 0o644),
		root.Symlink("/"+reporterUnit, reporterUnitLink),
	)
}

func copySelf(root *os.Root) error {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer self.Close()
	program, err := root.OpenFile(reporterProgram, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(program, self)
	return errors.Join(err, program.Close())
}

func removeReporter(root *os.Root) error {
	var faults []error
	for _, name := range []string{reporterUnitLink, reporterUnit, reporterDir} {
		if err := root.RemoveAll(name); !errors.Is(err, fs.ErrNotExist) {
			faults = append(faults, err)
		}
	}
	return errors.Join(faults...)
}
