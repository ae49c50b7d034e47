package enrolment

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// maxRuleDepth is more than the facts have.
const maxRuleDepth = 8

// value is any that JSON has. It is nil for a field that is absent.
type value = any

// rule is a pattern in Quamina's language, as Tinkerbell has them. It mirrors the facts, and each of its
// leaves lists what a field may be. A list in the facts matches if one of its items does as a whole.
type rule func(value) bool

func parseRule(text string) (rule, error) {
	var pattern map[string]value
	if err := json.Unmarshal([]byte(text), &pattern); err != nil {
		return nil, fmt.Errorf("it is not an object in JSON: %w", err)
	}
	return objectRule(pattern, 0)
}

func objectRule(pattern map[string]value, depth int) (rule, error) {
	if len(pattern) == 0 || depth > maxRuleDepth {
		return nil, fmt.Errorf("each of its objects must name a field, and lie at most %d deep", maxRuleDepth)
	}
	fields := map[string]rule{}
	for _, name := range slices.Sorted(maps.Keys(pattern)) {
		var err error
		switch part := pattern[name].(type) {
		case map[string]value:
			fields[name], err = objectRule(part, depth+1)
		case []value:
			fields[name], err = leafRule(part)
		default:
			err = errors.New("put the values that it may have into square brackets")
		}
		if err != nil {
			return nil, fmt.Errorf("%.40s: %w", name, err)
		}
	}
	return inAnyItem(func(v value) bool {
		object, _ := v.(map[string]value)
		for name, matches := range fields {
			if !matches(object[name]) {
				return false
			}
		}
		return true
	}), nil
}

func inAnyItem(matches rule) rule {
	return func(v value) bool {
		if items, isList := v.([]value); isList {
			return slices.ContainsFunc(items, matches)
		}
		return matches(v)
	}
}

func leafRule(choices []value) (rule, error) {
	rules := make([]rule, len(choices))
	for i, choice := range choices {
		var err error
		switch choice := choice.(type) {
		case map[string]value:
			rules[i], err = matcherRule(choice)
		case []value:
			err = errors.New("a list may hold no list")
		default:
			rules[i] = func(v value) bool { return v != nil && v == choice }
		}
		if err != nil {
			return nil, err
		}
	}
	return inAnyItem(func(v value) bool { return slices.ContainsFunc(rules, func(matches rule) bool { return matches(v) }) }), nil
}

func matcherRule(matcher map[string]value) (rule, error) {
	if len(matcher) != 1 {
		return nil, errors.New("each matcher must have one name")
	}
	name := slices.Collect(maps.Keys(matcher))[0]
	switch argument := matcher[name].(type) {
	case bool:
		if name == "exists" {
			return func(v value) bool { return (v != nil) == argument }, nil
		}
	case []value:
		if name == "anything-but" {
			isListed, err := leafRule(argument)
			return func(v value) bool { return v != nil && !isListed(v) }, err
		}
	case string:
		if expression, isKnown := expressionOf(name, argument); isKnown {
			compiled, err := regexp.Compile("(?s)^(?:" + expression + ")$")
			return func(v value) bool { text, isText := v.(string); return isText && compiled.MatchString(text) }, err
		}
	}
	return nil, fmt.Errorf("%.40q is no matcher for that value: use exists, anything-but, prefix, wildcard, shellstyle, equals-ignore-case or regexp", name)
}

// expressionOf returns the regular expression that does a matcher's work.
func expressionOf(matcher, argument string) (expression string, isKnown bool) {
	literal := regexp.QuoteMeta(argument)
	switch matcher {
	case "prefix":
		return literal + ".*", true
	case "equals-ignore-case":
		return "(?i)" + literal, true
	case "shellstyle":
		return strings.ReplaceAll(literal, `\*`, ".*"), true
	case "wildcard":
		// Here a backslash makes a star, or another backslash, mean itself.
		return strings.NewReplacer(`\\\\`, `\\`, `\\\*`, `\*`, `\*`, ".*").Replace(literal), true
	case "regexp":
		return argument, true
	}
	return "", false
}
