// Package bootconfig writes Linux boot configuration: kernel parameters in a
// file that the loader passes as the initrd, which is how Bottlerocket gets them.
package bootconfig

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	magic     = "#BOOTCONFIG\n"
	alignment = 4
	// maxText is the longest text that is still below the kernel's limit, 32767 bytes, once it is padded.
	maxText = 32764
)

var (
	parameterName = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)
	// The kernel has no escapes, and puts a value on its command line in double quotes.
	parameterValue = regexp.MustCompile(`^[ !#-~]*$`)
)

// Wrap returns the content of bootconfig.data for a configuration's text.
func Wrap(text string) ([]byte, error) {
	if len(text) > maxText {
		return nil, fmt.Errorf("the boot configuration has %d bytes, and the kernel reads at most %d: shorten it", len(text), maxText)
	}
	if strings.Contains(text, "\x00") {
		return nil, errors.New("the boot configuration has a NUL byte, at which the kernel would stop reading: delete it")
	}
	data := []byte(text)
	var sum uint32
	for _, b := range data {
		sum += uint32(b)
	}
	for len(data)%alignment != 0 {
		data = append(data, 0)
	}
	data = binary.LittleEndian.AppendUint32(data, uint32(len(data)))
	data = binary.LittleEndian.AppendUint32(data, sum)
	return append(data, magic...), nil
}

// Encode returns the content of bootconfig.data for the parameters of the
// kernel and of init. A parameter is given once for each of its values.
func Encode(kernel, init map[string][]string) ([]byte, error) {
	text, kernelErr := block("kernel", kernel)
	initText, initErr := block("init", init)
	if err := errors.Join(kernelErr, initErr); err != nil {
		return nil, err
	}
	if len(init) > 0 {
		text += "\n" + initText
	}
	return Wrap(text)
}

func block(title string, parameters map[string][]string) (string, error) {
	var (
		lines  strings.Builder
		faults []error
	)
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		values := parameters[name]
		if !parameterName.MatchString(name) {
			faults = append(faults, fmt.Errorf("the %s parameter %q may have only letters, digits, '-' and '_', with dots between them", title, name))
		}
		if !parameterValue.MatchString(strings.Join(values, "")) {
			faults = append(faults, fmt.Errorf("the values of the %s parameter %q may have only printable ASCII, and no double quote", title, name))
		}
		lines.WriteString("\n  " + name)
		if len(values) > 0 {
			lines.WriteString(` = "` + strings.Join(values, `", "`) + `"`)
		}
	}
	if len(parameters) > 0 {
		lines.WriteString("\n")
	}
	return title + " {" + lines.String() + "}", errors.Join(faults...)
}
