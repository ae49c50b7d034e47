package bootentry

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/u-root/u-root/pkg/efivarfs"
)

const lasting = efivarfs.AttributeNonVolatile | efivarfs.AttributeBootserviceAccess | efivarfs.AttributeRuntimeAccess

func global(name string) efivarfs.VariableDescriptor {
	return efivarfs.VariableDescriptor{Name: name, GUID: uuid.MustParse("8be4df61-93ca-11d2-aa0d-00e098032b8c")}
}

func entryName(number uint16) string { return fmt.Sprintf("Boot%04X", number) }

// menu is the firmware's boot entries.
type menu struct {
	options map[uint16]option
	order   []uint16
	// current holds the entry that netbooted this machine, if the firmware tells.
	current []uint16
}

func readMenu(variables efivarfs.EFIVar) (menu, error) {
	m := menu{options: map[uint16]option{}}
	names, err := variables.List()
	if err != nil {
		return menu{}, fmt.Errorf("list the firmware's variables: %w", err)
	}
	for _, name := range names {
		number, err := strconv.ParseUint(strings.TrimPrefix(name.Name, "Boot"), 16, 16)
		isEntry := err == nil && name == global(entryName(uint16(number)))
		if !isEntry && name != global("BootOrder") && name != global("BootCurrent") {
			continue
		}
		_, data, err := variables.Get(name)
		switch {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return menu{}, fmt.Errorf("read %s: %w", name.Name, err)
		case isEntry:
			m.options[uint16(number)] = parseOption(data)
		case name.Name == "BootOrder":
			m.order = toWords(data)
		default:
			m.current = toWords(data)
		}
	}
	return m, nil
}

// place returns where in the order the new disk belongs: ahead of every other
// disk, and behind the network if its owner put that ahead of them. Such a machine
// can be installed again, and any other starts its new OS at once.
func (m menu) place() int {
	place := 0
	for i, number := range m.order {
		switch o := m.options[number]; {
		case !o.tried:
		case slices.Contains(m.current, number) && !o.has(partitionNode) && !o.isRemovable():
			// Each further way of netbooting would only add its time-out to every boot.
			return i + 1
		case o.isNetwork():
			place = i + 1
		case !o.isRemovable():
			return place
		}
	}
	return place
}

func (m menu) isOwn(number uint16) bool { return m.options[number].title == ownTitle }

// unused avoids the numbers in the order too, where the firmware may bring an entry back.
func (m menu) unused() uint16 {
	var number uint16
	for ; number < 0xffff; number++ {
		if _, taken := m.options[number]; !taken && !slices.Contains(m.order, number) {
			break
		}
	}
	return number
}

// store makes loadOptions Ingot's only entries, and returns the name of the first.
func store(variables efivarfs.EFIVar, loadOptions ...[]byte) (string, error) {
	m, err := readMenu(variables)
	if err != nil {
		return "", err
	}
	own := slices.DeleteFunc(slices.Sorted(maps.Keys(m.options)), func(number uint16) bool { return !m.isOwn(number) })
	for i, loadOption := range loadOptions {
		if i == len(own) {
			own = append(own, m.unused())
			m.options[own[i]] = option{title: ownTitle}
		}
		if err := variables.Set(global(entryName(own[i])), lasting, loadOption); err != nil {
			return "", fmt.Errorf("write %s: %w", entryName(own[i]), err)
		}
	}
	others := func(numbers []uint16) []uint16 { return slices.DeleteFunc(slices.Clone(numbers), m.isOwn) }
	place := m.place()
	if order := slices.Concat(others(m.order[:place]), own[:len(loadOptions)], others(m.order[place:])); !slices.Equal(order, m.order) {
		if err := variables.Set(global("BootOrder"), lasting, fromWords(order)); err != nil {
			return "", fmt.Errorf("write BootOrder: %w", err)
		}
	}
	for _, number := range own[len(loadOptions):] {
		if err := variables.Remove(global(entryName(number))); err != nil {
			return "", fmt.Errorf("remove %s: %w", entryName(number), err)
		}
	}
	return entryName(own[0]), nil
}
