package kmod

import (
	"errors"
	"math/rand/v2"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
)

func someModules() []Module {
	return []Module{
		{Path: "kernel/igb.ko.xz", Depends: []string{"dca", "i2c_algo_bit"}, Aliases: []string{"pci:v00008086d00001521sv*sd*bc*sc*i*"}},
		{Path: "kernel/dca.ko.xz"},
		{Path: "kernel/i2c-algo-bit.ko.xz", Depends: []string{"dca"}},
		{Path: "kernel/ahci.ko.xz", Aliases: []string{"pci:v*d*sv*sd*bc01sc06i01*", "pci:v00008086d*sv*sd*bc01*", "acpi*:PNP0600:*"}},
		{Path: "kernel/uas.ko.xz", Aliases: []string{"usb:v0BC2d0[1-3]*", "dmi:*:pnA B/C:*", "usb:["}},
		{Path: "kernel/ext4.ko.xz", Pre: []string{"crypto-crc32c", "absent"}, Post: []string{"dca"}, Aliases: []string{"fs-ext4"}},
		{Path: "kernel/crc.ko.xz", Aliases: []string{"crypto-crc32c"}},
	}
}

func stored(t testing.TB, files map[string][]byte) *Index {
	dir := fstest.MapFS{}
	for name, content := range files {
		dir[name] = &fstest.MapFile{Data: content}
	}
	index, err := ReadIndex(dir)
	if err != nil {
		t.Fatal(err)
	}
	return index
}

func TestOrderFromAStoredIndex(t *testing.T) {
	index := stored(t, IndexFiles(someModules()))
	for request, want := range map[string]string{
		"pci:v00008086d00001521sv00001028sd00001F60bc02sc00i00": "dca i2c_algo_bit igb",
		"pci:v00008086d00001522sv00001028sd00001F60bc02sc00i00": "",
		"pci:v00008086d00002922sv00001AF4sd00001100bc01sc06i01": "ahci",
		"acpi:PNP0600:":          "ahci",
		"usb:v0BC2d0200":         "uas",
		"usb:v0BC2d0400":         "",
		"dmi:bd01/02:pnA B/C:x:": "uas",
		"i2c-algo-bit":           "dca i2c_algo_bit",
		"fs-ext4":                "crc ext4 dca",
		"":                       "",
	} {
		var got []string
		for _, file := range index.Order(request) {
			got = append(got, Name(file))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %q, want %q", request, got, want)
		}
	}
}

func TestHardDependenciesComeFirstWhateverTheSoftOnes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const count = 8
	pick := func(below int) (names []string) {
		for range min(below, random.IntN(3)) {
			names = append(names, strconv.Itoa(random.IntN(below)))
		}
		return names
	}
	for range 500 {
		modules := make([]Module, count)
		for i := range modules {
			modules[i] = Module{Path: strconv.Itoa(i), Depends: pick(i), Pre: pick(count), Post: pick(count)}
		}
		order := stored(t, IndexFiles(modules)).Order("7")
		for i, module := range modules {
			at := slices.Index(order, module.Path)
			if at < 0 && i != 7 {
				continue
			}
			late := slices.ContainsFunc(module.Depends, func(name string) bool { return !slices.Contains(order[:max(at, 0)], name) })
			absent := slices.ContainsFunc(slices.Concat(module.Pre, module.Post), func(name string) bool { return !slices.Contains(order, name) })
			if at < 0 || late || absent || slices.Contains(order[at+1:], module.Path) {
				t.Fatalf("module %d is misplaced in %q for %+v", i, order, modules)
			}
		}
	}
}

func TestLoaderInsertsEachModuleOnceAndGoesOnAfterAFailure(t *testing.T) {
	var inserted []string
	loader := &Loader{index: NewIndex(someModules()), loads: map[string]func() error{}, insert: func(file string) error {
		inserted = append(inserted, Name(file))
		if Name(file) == "dca" {
			return errors.New("broken")
		}
		return nil
	}}
	var devices sync.WaitGroup
	for range 4 {
		devices.Go(func() {
			if err := loader.Load(t.Context(), "igb"); err == nil || err.Error() != "loading the kernel module dca: broken" {
				t.Errorf("got %v", err)
			}
		})
	}
	devices.Wait()
	if want := []string{"dca", "i2c_algo_bit", "igb"}; !slices.Equal(inserted, want) {
		t.Errorf("got %q, want %q", inserted, want)
	}
}

const someModinfo = "alias=pci:v*\x00\x00firmware=a/b.bin\x00softdep=lost pre: a b post: c\x00depends=x-y,z\x00parm=depends=no\x00"

func TestParseModinfo(t *testing.T) {
	want := Module{
		Path: "m", Aliases: []string{"pci:v*"}, Firmware: []string{"a/b.bin"},
		Pre: []string{"a", "b"}, Post: []string{"c"}, Depends: []string{"x_y", "z"},
	}
	if got := parseModinfo("m", someModinfo); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func FuzzModinfo(f *testing.F) {
	f.Add(someModinfo)
	f.Fuzz(func(t *testing.T, info string) {
		if order := NewIndex([]Module{parseModinfo("m.ko", info)}).Order("m"); !slices.Equal(order, []string{"m.ko"}) {
			t.Errorf("got %q", order)
		}
	})
}

func FuzzReadIndex(f *testing.F) {
	files := IndexFiles(someModules())
	f.Add(files[depFile], files[aliasFile], files[softdepFile], "fs-ext4")
	f.Add([]byte("a: b\nb: a\n:"), []byte("alias \nalias  a\n#"), []byte("softdep a pre: a"), "a")
	f.Fuzz(func(t *testing.T, deps, aliases, softdeps []byte, request string) {
		order := stored(t, map[string][]byte{depFile: deps, aliasFile: aliases, softdepFile: softdeps}).Order(request)
		if len(slices.Compact(slices.Sorted(slices.Values(order)))) != len(order) {
			t.Errorf("a module repeats in %q", order)
		}
	})
}

// FuzzMatch checks that the index's shortcuts lose no match.
func FuzzMatch(f *testing.F) {
	f.Add("acpi*:PNP0600:*", "acpi:PNP0600:")
	f.Add(`pci:v[0-9]\:?`, "pci:v1:/")
	f.Fuzz(func(t *testing.T, pattern, request string) {
		want, _ := path.Match(hideSlashes(pattern), hideSlashes(request))
		got := NewIndex([]Module{{Path: "m", Aliases: []string{pattern}}}).Match(request)
		if (len(got) == 1) != (want || request == "m") {
			t.Errorf("%q against %q: got %q, want a match: %t", request, pattern, got, want)
		}
	})
}
