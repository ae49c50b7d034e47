package bounded

import (
	"cmp"
	"encoding/base32"
	"encoding/base64"
	"fmt"
	"reflect"
	"strconv"
	"text/template"
	"time"

	"github.com/spf13/cast"
)

// makeStrict replaces the functions of Sprig that answer bad input with a value: zero,
// false, nothing, or the text of an error. That value could pick a disk or an address.
func makeStrict(functions template.FuncMap) {
	for lenient, strict := range map[string]string{
		"fromJson": "mustFromJson", "toJson": "mustToJson", "toPrettyJson": "mustToPrettyJson",
		"toDate": "mustToDate", "regexMatch": "mustRegexMatch",
	} {
		functions[lenient] = functions[strict]
	}
	functions["atoi"] = func(text string) (int, error) { return strconv.Atoi(cmp.Or(text, "0")) }
	functions["toDecimal"] = func(octal any) (int64, error) { return strconv.ParseInt(fmt.Sprint(octal), 8, 64) }
	functions["b64dec"] = decoder(base64.StdEncoding.DecodeString)
	functions["b32dec"] = decoder(base32.StdEncoding.DecodeString)
	functions["duration"] = func(seconds any) (string, error) {
		count, err := strconv.ParseInt(fmt.Sprint(seconds), 10, 64)
		if err != nil {
			return "", notA("whole number", seconds)
		}
		return (time.Duration(count) * time.Second).String(), nil
	}
	round := functions["durationRound"].(func(any) string)
	functions["durationRound"] = func(duration any) (string, error) {
		var err error
		if _, isNanoseconds := duration.(int64); !isNanoseconds {
			_, err = time.ParseDuration(fmt.Sprint(duration))
		}
		return round(duration), err
	}
}

func decoder(decode func(string) ([]byte, error)) func(string) (string, error) {
	return func(text string) (string, error) {
		decoded, err := decode(text)
		return string(decoded), err
	}
}

// checkNumbers refuses the arguments that Sprig's arithmetic would take for zero.
// A value that is not set stays zero, since templates test optional fields that way.
func checkNumbers(name string, args []reflect.Value) error {
	var kind string
	var convert func(any) error
	switch name {
	case "int", "int64", "add", "add1", "sub", "mul", "div", "mod", "max", "min", "biggest":
		kind, convert = "whole number", func(value any) error { _, err := cast.ToInt64E(value); return err }
	case "float64", "addf", "add1f", "subf", "mulf", "divf", "maxf", "minf", "ceil", "floor", "round":
		kind, convert = "number", func(value any) error { _, err := cast.ToFloat64E(value); return err }
	default:
		return nil
	}
	for _, arg := range args {
		values := []reflect.Value{arg}
		// Only the variadic arguments come as a slice. A list is inside an interface.
		if arg.Kind() == reflect.Slice {
			values = nil
			for _, value := range arg.Seq2() {
				values = append(values, value)
			}
		}
		for _, value := range values {
			if given := value.Interface(); given != nil && given != "" && convert(given) != nil {
				return notA(kind, given)
			}
		}
	}
	return nil
}

func notA(kind string, value any) error {
	return fmt.Errorf("%.64q is not a %s", fmt.Sprint(value), kind)
}
