package bounded

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
)

// withheld matches the functions that no budget can hold. Some take seconds to
// make or check a key, and ago reads the clock. The others change a value after it was paid for, and can tie it
// into a cycle, which overflows the stack when it is printed.
var withheld = regexp.MustCompile(
	`^(gen[A-Z].*|bcrypt|htpasswd|derivePassword|buildCustomCert|ago|set|(merge|mustMerge)(Overwrite)?)$`)

// widePadding matches a verb of printf whose width is above maxPadding, or unknown.
var widePadding = regexp.MustCompile(`%[^a-zA-Z%]*(\*|\d{4})`)

const (
	maxPadding = 999
	valueCost  = 16
	// comparedAtOnce is how many bytes a search for text compares for a cost of one.
	comparedAtOnce = 256
	// maxString bounds what eq and index cost, which are built in and pay nothing.
	maxString = 4 * MaxText
)

// functions returns all that can make a value, package template's own included.
func (b *budget) functions() template.FuncMap {
	functions := sprig.HermeticTxtFuncMap()
	maps.DeleteFunc(functions, func(name string, _ any) bool { return withheld.MatchString(name) })
	maps.Copy(functions, template.FuncMap{
		"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln,
		"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
	})
	maps.Copy(functions, tinkerbellFunctions)
	makeStrict(functions)
	for name, function := range functions {
		functions[name] = b.metered(name, reflect.ValueOf(function))
	}
	return functions
}

func (b *budget) metered(name string, function reflect.Value) any {
	call := function.Call
	if function.Type().IsVariadic() {
		call = function.CallSlice
	}
	return reflect.MakeFunc(function.Type(), func(args []reflect.Value) []reflect.Value {
		err := b.payForCall(name, args)
		if err == nil {
			results := call(args)
			if err = b.payForResult(results[0]); err == nil {
				return results
			}
		}
		// The signature may have no error. Package template returns a function's panic as one.
		panic(err)
	}).Interface()
}

func (b *budget) pay(cost float64) error { return b.spend(int(min(cost, allowance+1))) }

func (b *budget) payForCall(name string, args []reflect.Value) error {
	if err := b.pay(nodeCost + estimate(name, args)); err != nil {
		return err
	}
	switch strings.TrimPrefix(strings.ToLower(name), "must") {
	case "regexmatch", "regexfind":
		_, err := b.payForSearch(args[0].String(), args[1].String(), false)
		return err
	case "regexfindall", "regexsplit":
		_, err := b.payForSearch(args[0].String(), args[1].String(), true)
		return err
	case "regexreplaceall", "regexreplaceallliteral":
		text, replacement := args[1].String(), args[2].String()
		matches, err := b.payForSearch(args[0].String(), text, true)
		if err != nil {
			return err
		}
		// Each $ may stand for a whole match, and the matches add up to at most the text.
		return b.pay(float64(matches)*float64(len(replacement)) + float64(strings.Count(replacement, "$"))*float64(len(text)))
	}
	return checkNumbers(name, args)
}

func (b *budget) payForResult(result reflect.Value) error {
	if result.Kind() == reflect.String && result.Len() > maxString {
		return errSpent
	}
	return b.pay(weigh(result))
}

// estimate bounds what a call will take. Most functions make little more than
// they are given; the ones named here can fill the memory or the time in a single call.
func estimate(name string, args []reflect.Value) float64 {
	var total float64
	sizes := make([]float64, len(args))
	for i, arg := range args {
		sizes[i] = weigh(arg)
		total += sizes[i]
	}
	switch name {
	case "until", "untilStep", "seq":
		for _, arg := range args {
			total += valueCost * magnitude(arg)
		}
	case "repeat":
		total += magnitude(args[0]) * sizes[1]
	case "indent", "nindent":
		total += magnitude(args[0]) * float64(2+strings.Count(args[1].String(), "\n"))
	case "contains", "contains" + eitherOrder:
		total += sizes[0] * sizes[1] / comparedAtOnce
	case "replace":
		total += sizes[0] * sizes[2] / comparedAtOnce
		if total <= allowance {
			total += sizes[1] * float64(strings.Count(args[2].String(), args[0].String()))
		}
	case "join", "wrapWith", "without", "mustWithout", "pluck", "trimAll", "trimall":
		slices.Sort(sizes)
		total += sizes[len(sizes)-1] * sizes[len(sizes)-2]
	case "split", "splitn", "splitList", "regexSplit", "mustRegexSplit", "regexFindAll", "mustRegexFindAll",
		"fromJson", "mustFromJson", "fromYaml":
		total *= nodeCost
	case "uniq", "mustUniq", "toPrettyJson", "mustToPrettyJson", "semverCompare",
		"addf", "subf", "mulf", "divf":
		total += total * total / valueCost
	case "toYaml":
		// Each level of nesting indents all that it holds.
		total *= nodeCost
	case "printf":
		if widePadding.MatchString(args[0].String()) {
			return math.Inf(1)
		}
		total += float64(strings.Count(args[0].String(), "%")) * sizes[1] * (1 + maxPadding/valueCost)
	}
	return total
}

// magnitude adds up an integer, or a list of them, without signs.
func magnitude(value reflect.Value) (sum float64) {
	if value.CanInt() {
		return math.Abs(float64(value.Int()))
	}
	for i := range value.Len() {
		sum += magnitude(value.Index(i))
	}
	return sum
}

// Size is about how many bytes value takes when it is written out, so it counts
// a shared part each time. It stops counting far above MaxText.
func Size(value any) int { return int(weigh(reflect.ValueOf(value))) }

func weigh(value reflect.Value) float64 {
	total := float64(valueCost)
	add := func(part reflect.Value) {
		if total <= allowance {
			total += weigh(part)
		}
	}
	switch value.Kind() {
	case reflect.String:
		total += float64(value.Len())
	case reflect.Pointer, reflect.Interface:
		add(value.Elem())
	case reflect.Slice:
		for i := range value.Len() {
			add(value.Index(i))
		}
	case reflect.Map:
		for key, element := range value.Seq2() {
			add(key)
			add(element)
		}
	case reflect.Struct:
		for i := range value.NumField() {
			add(value.Field(i))
		}
	}
	return total
}
