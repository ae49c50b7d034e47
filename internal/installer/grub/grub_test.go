package grub

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
)

const configName = "boot/grub/grub.cfg"

const generated = `# A comment's quote opens nothing.
if [ -s $prefix/grubenv ]; then
  load_env
fi
if [ "${next_entry}" ] ; then
   set default="${next_entry}"
else
   set default="${saved_entry}"
fi
if [ x"${feature_menuentry_id}" = xy ]; then menuentry_id_option="--id"; else menuentry_id_option=""; fi
function load_video {
  for driver in a b; do insmod $driver; done
  linux /never
}
menuentry 'Linux' --class os $menuentry_id_option 'simple' {
	if [ "${initrdfail}" = 1 ]; then
		linux /boot/fallback
	elif [ -z "$initrdfail" -a ! -e /missing ]; then
		linux	/boot/vmlinuz-2 root=UUID=1 \
			acpi_osi="Windows 2020" $vt_handoff
		initrd	/boot/microcode.img /boot/initrd-2
	fi
}
submenu 'Advanced options' $menuentry_id_option 'advanced' {
	menuentry 'Linux 2' { linux /boot/vmlinuz-2 single; }
	menuentry 'Linux 1' --id=old {
		linuxefi ($root)/vmlinuz-1 a\x20b
	}
}
`

func filesOf(texts ...string) fstest.MapFS {
	files := fstest.MapFS{}
	for i := 0; i < len(texts); i += 2 {
		files[texts[i]] = &fstest.MapFile{Data: []byte(texts[i+1])}
	}
	return files
}

func TestDefault(t *testing.T) {
	const env = "boot/grub/grubenv"
	first := Entry{"boot/vmlinuz-2", []string{"boot/microcode.img", "boot/initrd-2"}, `root=UUID=1 "acpi_osi=Windows 2020"`}
	old := Entry{Kernel: "vmlinuz-1", CommandLine: `a\x20b`}
	loaderEntries := func(saved string) fstest.MapFS {
		return filesOf(configName, "load_env -f $config_directory/grubenv\nset default=$saved_entry\nblscfg", env, "kernelopts=root=/dev/sda2 ro\nsaved_entry="+saved,
			"boot/loader/entries/id-5.9.conf", "title Old\nlinux /vmlinuz-5.9\noptions quiet\n",
			"boot/loader/entries/id-5.14.conf", "title New\nlinux /vmlinuz-5.14\ninitrd /initramfs $tuned_initrd\noptions $kernelopts\noptions quiet\n",
			"boot/loader/entries/other-0-rescue.conf", "linux /rescue\n")
	}
	for name, test := range map[string]struct {
		files fstest.MapFS
		want  Entry
	}{
		"the first entry":        {filesOf(configName, generated), first},
		"a default that is gone": {filesOf(configName, generated, env, "saved_entry=gone\n"), first},
		"by id in a submenu":     {filesOf(configName, generated, env, "# GRUB Environment Block\nsaved_entry=advanced>old\n####"), old},
		"by number and title":    {filesOf(configName, generated, env, "next_entry=1>Linux 1\n"), old},
		"in another file":        {filesOf(configName, "configfile $prefix/real.cfg", "boot/grub/real.cfg", generated), first},
		"no menu":                {filesOf(configName, "linux /vmlinuz-1 a\\x20b\nboot\nlinux /never"), old},
		"the newest by BLS":      {loaderEntries(""), Entry{"vmlinuz-5.14", []string{"initramfs"}, "root=/dev/sda2 ro quiet"}},
		"the saved by BLS":       {loaderEntries("id-5.9"), Entry{Kernel: "vmlinuz-5.9", CommandLine: "quiet"}},
	} {
		if got, err := Default(test.files, configName); err != nil || !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %q, %v, want %q", name, got, err, test.want)
		}
	}
}

func TestFaultsAndLimits(t *testing.T) {
	for want, config := range map[string]string{
		"no Linux kernel": "menuentry Windows {\nchainloader +1\n}",
		`lacks a "}"`:     "menuentry a {",
		"quotation mark":  `linux "/a`,
		"nests more":      strings.Repeat("if ", 100),
		"read each other": "source /" + configName,
		"longer than":     strings.Repeat("#", maxText+1),
		"command of more": "a=a\n" + strings.Repeat("a=$a$a\n", 64),
	} {
		if _, err := Default(filesOf(configName, config), configName); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAnyWordSurvivesQuoting(t *testing.T) {
	const alphabet = "ab=$\"'\\;#{}\n\t"
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		word := "x"
		for range random.IntN(10) {
			word += string(alphabet[random.IntN(len(alphabet))])
		}
		single := strings.ReplaceAll(word, "'", `'\''`)
		double := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`).Replace(word)
		config := fmt.Sprintf("set v='%s'\nlinux /k '%[1]s' \"%s\" \"$v\"", single, double)
		if got, err := Default(filesOf(configName, config), configName); err != nil || got.CommandLine != word+" "+word+" "+word {
			t.Fatalf("%q: got %q, %v", config, got.CommandLine, err)
		}
	}
}

func FuzzDefault(f *testing.F) {
	f.Add(generated, "saved_entry=advanced>1")
	f.Fuzz(func(t *testing.T, config, env string) {
		if entry, err := Default(filesOf(configName, config, "boot/grub/grubenv", env), configName); err == nil && entry.Kernel == "" {
			t.Error("neither a kernel nor an error")
		}
	})
}
