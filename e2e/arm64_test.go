//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/lab"
)

// mixedRows name no architecture, so only the machines can tell theirs.
const mixedRows = `hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk
node-1,%s,192.0.2.11,255.255.255.0,192.0.2.1,192.0.2.1,type=cp,/dev/vda
node-2,%s,192.0.2.12,255.255.255.0,192.0.2.1,192.0.2.1,type=cp,/dev/vda
`

const mixedWorkflow = `apiVersion: tinkerbell.org/v1alpha1
kind: Template
metadata: {name: install, namespace: eksa-system}
spec: {data: %s}
---
apiVersion: tinkerbell.org/v1alpha1
kind: Workflow
metadata: {name: %s-%s, namespace: eksa-system}
spec:
  templateRef: install
  hardwareRef: %[2]s
  hardwareMap: {device_1: "%[4]s", image: "http://192.0.2.1:8080/%[3]s.img"}
`

func TestArm64AndX86MachinesEachTakeOnlyTheirOwnImage(t *testing.T) {
	boot := t.TempDir()
	mustRun(t, exec.Command(ingot, "hookos", "build", "--arch", "amd64,arm64", "-o", boot))
	usedDisk := func() []lab.Disk { return []lab.Disk{{File: smallImage(t)}} }
	s := newSite(t, lab.Spec{Machines: []lab.Machine{
		{Arch: arch.ARM64, Firmware: lab.UEFI, MemoryMiB: 1024, CPUs: 1, Disks: usedDisk()},
		{Name: "node-2", Arch: arch.AMD64, Firmware: lab.BIOS, MemoryMiB: 768, CPUs: 1, Disks: usedDisk()},
	}}, "unused")
	machines, other := s.Spec().Machines, map[arch.Arch]arch.Arch{arch.ARM64: arch.AMD64, arch.AMD64: arch.ARM64}
	read := func(path string) []byte { return orFatal(os.ReadFile(path))(t) }
	roots, images, before := map[arch.Arch]string{}, map[arch.Arch]string{}, map[string][]byte{}
	for _, m := range machines {
		roots[m.Arch], images[m.Arch] = provingRoot(t, m.Arch, boot), filepath.Join(s.Dir(), m.Arch.String()+".img")
		writeUEFIImage(t, images[m.Arch], m.Arch, roots[m.Arch], boot)
		before[m.Name] = read(m.Disks[0].File)
	}
	s.startRegistries().pushPrograms("tools/proof:v1", roots, v1.Config{Entrypoint: []string{"/proof", "container"}})
	start(t, s.Command(t.Context(), "busybox", "httpd", "-f", "-p", "192.0.2.1:8080"))

	// While the cache is locked, HookOS for arm64 is as slow to come as on its first build.
	building := flock.New(filepath.Join(orFatal(os.UserCacheDir())(t), "ingot/hookos-arm64/lock"))
	defer building.Close()
	writeFile(t, filepath.Join(s.Dir(), "mixed.csv"), fmt.Sprintf(mixedRows, machines[0].MAC, machines[1].MAC))
	serve := start(t, s.command(ingot, "serve", "-z", "mixed.csv", "--state-dir", stateDir, "--registry-auth", "logins.json", "--registry-ca", "ca.pem"))
	serve.await("ready, with", commandLimit)
	if err := building.Lock(); err != nil {
		t.Fatal(err)
	}
	for _, m := range machines {
		eventually(t, commandLimit, m.Name, func() *exec.Cmd {
			return s.store("patch", "hardware", m.Name, "-n", "eksa-system", "--type=merge", "-p", `{"spec": {"userData": "#cloud-config"}}`)
		})
		s.orderImage(m, other[m.Arch])
		if err := s.PowerOn(t.Context(), m.Name); err != nil {
			t.Fatal(err)
		}
	}
	s.awaitConsole(node, "Ingot is building HookOS for arm64")
	building.Close()

	for _, m := range machines {
		wantAll(t, s.outcome(m, other[m.Arch]), "FAILED", "the image is for "+other[m.Arch].Name()+", and this machine is "+m.Arch.Name())
		if !bytes.Equal(read(m.Disks[0].File), before[m.Name]) {
			t.Errorf("the disk of %s has changed", m.Name)
		}
		s.orderImage(m, m.Arch)
	}
	for _, m := range machines {
		if outcome := s.outcome(m, m.Arch); !strings.HasPrefix(outcome, "SUCCESS") {
			t.Fatalf("%s: %s", m.Name, outcome)
		}
		s.awaitConsole(m.Name, "kexec runs on "+m.Arch.String())
		if err := s.PowerOff(t.Context(), m.Name); err != nil {
			t.Fatal(err)
		}
		wantAll(t, mustRun(t, s.command(ingot, "logs", m.Name)), "cexec runs on "+m.Arch.String(), "container runs on "+m.Arch.String())
		if !bytes.Equal(read(m.Disks[0].File)[1<<20:9<<20], read(images[m.Arch])[1<<20:9<<20]) {
			t.Errorf("the EFI system partition of %s is not the image's", m.Name)
		}
	}
	wantAll(t, s.outcome(machines[0], arch.ARM64), `starts \EFI\BOOT\BOOTAA64.EFI`)
	for installed, source := range map[string]string{
		"/boot/vmlinuz.gz":                      filepath.Join(roots[arch.ARM64], "boot/vmlinuz.gz"),
		"/var/lib/ingot-first-boot/ingot-agent": agentFor(arch.ARM64),
	} {
		if !strings.HasSuffix(s.readInstalled(0, installed), string(read(source))) {
			t.Errorf("%s on the arm64 machine is not %s", installed, source)
		}
	}
}

func agentFor(a arch.Arch) string {
	if a == arch.Host {
		return ingot + "-agent"
	}
	return filepath.Join(filepath.Dir(ingot), "linux_"+a.String(), "ingot-agent")
}

func (s site) orderImage(m lab.Machine, image arch.Arch) {
	template := orFatal(json.Marshal(string(orFatal(os.ReadFile("testdata/templates/either-architecture.yaml"))(s.t))))(s.t)
	writeFile(s.t, filepath.Join(s.Dir(), "workflow.yaml"), fmt.Sprintf(mixedWorkflow, template, m.Name, image, m.MAC))
	mustRun(s.t, s.store("apply", "-f", "workflow.yaml"))
}

// outcome waits for the end of an orderImage, and returns its state and its actions' messages.
func (s site) outcome(m lab.Machine, image arch.Arch) string {
	const ended = `{{with .status}}{{if eq .state "SUCCESS" "FAILED" "TIMEOUT"}}{{.state}} is its end:` +
		`{{range .tasks}}{{range .actions}} {{.message}}{{end}}{{end}}{{end}}{{end}}`
	return eventually(s.t, bootLimit, "is its end", func() *exec.Cmd {
		return s.store("get", "workflow", m.Name+"-"+image.String(), "-n", "eksa-system", "-o", "go-template="+ended)
	})
}

func (s site) awaitConsole(machine, text string) {
	eventually(s.t, bootLimit, text, func() *exec.Cmd { return exec.Command("cat", s.ConsoleLog(machine)) })
}

// provingRoot returns a folder with the program /proof, and a kernel and an initrd
// that run it. The kernel is compressed, as Ubuntu's for arm64 is.
func provingRoot(t *testing.T, a arch.Arch, boot string) string {
	root := t.TempDir()
	writeFile(t, filepath.Join(root, "etc/os-release"), "ID=ubuntu\n")
	writeFile(t, filepath.Join(root, "etc/cloud/cloud.cfg"), "{}\n")
	writeFile(t, filepath.Join(root, "boot/vmlinuz.gz"), mustRun(t, exec.Command("gzip", "-1c", filepath.Join(boot, "vmlinuz-"+a.Kernel()))))
	build := exec.Command("go", "build", "-o", filepath.Join(root, "proof"), "./testdata/proof")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+a.String())
	mustRun(t, build)
	pack := exec.Command("sh", "-ec", "cp proof init; echo init | busybox cpio -o -H newc > boot/initrd")
	pack.Dir = root
	mustRun(t, pack)
	return root
}

// writeUEFIImage lays an image out as smallImage does, with an iPXE for its boot loader.
func writeUEFIImage(t *testing.T, image string, a arch.Arch, root, boot string) {
	loader := map[arch.Arch]string{arch.AMD64: "ipxe.efi", arch.ARM64: "ipxe-arm64.efi"}[a]
	esp := image + "@@1M"
	for _, words := range [][]string{
		{"truncate", "-s", "100M", image},
		{"sgdisk", "-n", "1:1M:+8M", "-t", "1:ef00", "-n", "2:9M:+80M", image},
		{"mformat", "-i", esp, "-T", "16384", "::"},
		{"mmd", "-i", esp, "::EFI", "::EFI/BOOT"},
		{"mcopy", "-i", esp, filepath.Join(boot, loader), "::EFI/BOOT/BOOT" + strings.ToUpper(a.UEFI()) + ".EFI"},
		{"mke2fs", "-q", "-t", "ext4", "-d", root, "-E", "offset=" + rootOffset, image, "80M"},
	} {
		mustRun(t, exec.Command(words[0], words[1:]...))
	}
}

// pushPrograms pushes an index with an image of the program /proof in each root.
func (r registries) pushPrograms(repository string, roots map[arch.Arch]string, process v1.Config) {
	var index v1.ImageIndex = empty.Index
	for a, root := range roots {
		config := &v1.ConfigFile{OS: "linux", Architecture: a.String(), Config: process}
		image := orFatal(mutate.ConfigFile(mutate.MediaType(empty.Image, types.OCIManifestSchema1), config))(r.t)
		layer := static.NewLayer([]byte(mustRun(r.t, exec.Command("tar", "-cC", root, "proof"))), types.OCIUncompressedLayer)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: orFatal(mutate.AppendLayers(image, layer))(r.t), Descriptor: v1.Descriptor{Platform: config.Platform()},
		})
	}
	tag := orFatal(name.NewTag(privateRegistry + "/" + repository))(r.t)
	if err := remote.WriteIndex(tag, index, remote.WithTransport(r.transport), remote.WithAuth(&authn.Basic{Username: registryUser, Password: registryPassword})); err != nil {
		r.t.Fatal(err)
	}
}
