package drivers

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const (
	e810 = "pci:v00008086d0000159Bsv00001028sd00000001bc02sc00i00"
	perc = "pci:v00001000d0000005Dsv00001028sd00001F47bc01sc04i00"
)

func TestNeedsAreTheLoadedModulesOnTheWay(t *testing.T) {
	sysfs := t.TempDir()
	write := func(name, text string) {
		name = filepath.Join(sysfs, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text+"\n"), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	link := func(name, target string) {
		write(filepath.Dir(name)+"/uevent", "")
		if err := os.Symlink(filepath.Join(sysfs, target), filepath.Join(sysfs, name)); err != nil {
			t.Fatal(err)
		}
	}
	device := func(dir, modalias, module string) string {
		write(dir+"/modalias", modalias)
		link(dir+"/driver/module", "module/"+module)
		write("module/"+module+"/initstate", "live")
		return dir
	}
	bridge := device("devices/pci0/bridge", "pci:bridge", "pcieportdrv")
	write("module/pcieportdrv/initstate", "")
	for name, flags := range map[string]string{"eth0": "0x1002", "eth1": "0x1003"} {
		link("class/net/"+name+"/device", device(bridge+"/"+name, e810, "ice"))
		write("class/net/"+name+"/flags", flags)
		write("class/net/"+name+"/address", "mac-of-"+name)
	}
	write("class/net/eth1.30/flags", "0x1003")
	link("block/sda/device", device(device(bridge+"/raid", perc, "megaraid_sas")+"/host0/0:2:0:0", "scsi:t-0x00", "sd_mod"))
	link("block/nvme0n1/device", "devices/virtual/nvme-subsys0")
	link("devices/virtual/nvme-subsys0/nvme0/device", device(device(bridge+"/vmd", "pci:vmd", "vmd")+"/ssd", "pci:ssd", "nvme"))

	nic := Need{"the NIC mac-of-eth1", e810, "ice"}
	for path, want := range map[string][]Need{
		"/dev/sda":     {nic, {"the disk /dev/sda", "scsi:t-0x00", "sd_mod"}, {"the disk /dev/sda", perc, "megaraid_sas"}},
		"/dev/nvme0n1": {nic, {"the disk /dev/nvme0n1", "pci:ssd", "nvme"}, {"the disk /dev/nvme0n1", "pci:vmd", "vmd"}},
	} {
		if got := Needs(sysfs, path); !slices.Equal(got, want) {
			t.Errorf("%s needs %q, want %q", path, got, want)
		}
	}
}

// rootWith takes names under the modules' folder and their texts in turn.
func rootWith(dir string, files ...string) fstest.MapFS {
	root := fstest.MapFS{}
	for file := range slices.Chunk(files, 2) {
		root[dir+"/"+file[0]] = &fstest.MapFile{Data: []byte(file[1])}
	}
	return root
}

func TestWhatCountsAsADriver(t *testing.T) {
	const dep, alias, pattern = "6.8/modules.dep", "6.8/modules.alias", "pci:v00008086d0000159Bsv*sd*bc*sc*i*"
	needs := []Need{{"the NIC", e810, "ice"}}
	for name, test := range map[string]struct {
		files   []string
		missing bool
	}{
		"no kernel":               {files: []string{"README", ""}},
		"no driver":               {files: []string{dep, ""}, missing: true},
		"a module of a new name":  {files: []string{dep, "k/ice-2.ko.zst: k/a.ko\n", alias, "# Aliases\nalias " + pattern + " ice_2\n", "6.8/k/ice-2.ko.zst", ""}},
		"a module that is older":  {files: []string{dep, "k/ice.ko:\n", alias, "alias pci:v00008086d00001591sv* ice\n", "6.8/k/ice.ko", ""}, missing: true},
		"a module deleted":        {files: []string{dep, "k/ice.ko:\n", alias, "alias " + pattern + " ice\n"}, missing: true},
		"an alias of no module":   {files: []string{dep, "", alias, "alias " + pattern + " ice\n"}, missing: true},
		"built in, by name":       {files: []string{dep, "", "6.8/modules.builtin", "kernel/a.ko\nkernel/drivers/ice.ko\n"}},
		"built in, by alias":      {files: []string{dep, "", "6.8/modules.builtin.modinfo", "e8.license=GPL\x00e8.alias=" + pattern + "\x00"}},
		"in one of two kernels":   {files: []string{dep, "", "6.9/modules.dep", "", "6.9/modules.builtin", "ice.ko"}},
		"another driver built in": {files: []string{dep, "", "6.8/modules.builtin", "kernel/slice.ko\n"}, missing: true},
	} {
		for _, dir := range []string{"lib/modules", "usr/lib/modules"} {
			if got, err := Missing(rootWith(dir, test.files...), needs); err != nil || slices.Equal(got, needs) != test.missing {
				t.Errorf("%s in %s: got %q, %v", name, dir, got, err)
			}
		}
	}
}

func TestAnIndexThatIsNoSmallFileIsRefused(t *testing.T) {
	for _, file := range []*fstest.MapFile{{Mode: fs.ModeNamedPipe}, {Data: make([]byte, maxIndexSize+1)}} {
		if _, err := Missing(fstest.MapFS{"lib/modules/6.8/modules.dep": file}, nil); err == nil || !strings.Contains(err.Error(), "16 MiB") {
			t.Errorf("got %v, want the limit", err)
		}
	}
}

// Without a module's file, no text in the index of loadable modules makes a driver.
func findsNoDriver(t *testing.T, dep, alias string) {
	got, err := Missing(rootWith("lib/modules/6.8", "modules.dep", dep, "modules.alias", alias), []Need{{"the NIC", e810, "ice"}})
	if err != nil || len(got) != 1 {
		t.Errorf("got %q, %v from %q and %q", got, err, dep, alias)
	}
}

func TestRandomIndexes(t *testing.T) {
	random, words := rand.New(rand.NewPCG(1, 2)), []string{"alias ", "pci:", "*", "* ", "[", " ", "\n", "ice", ".ko", ":", "/", ".", `\`}
	text := func() (text string) {
		for range random.IntN(8) {
			text += words[random.IntN(len(words))]
		}
		return text
	}
	for range 5000 {
		findsNoDriver(t, text(), text())
	}
}

func FuzzMissing(f *testing.F) {
	f.Add("k/ice.ko: k/a.ko\n", "alias pci:* ice\n")
	f.Fuzz(findsNoDriver)
}
