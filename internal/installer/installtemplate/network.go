package installtemplate

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
)

// WritesListedNetwork tells whether the tasks have Ingot give the OS all of the network that the Hardware lists.
func WritesListedNetwork(tasks []tinkv1.Task) bool {
	for _, task := range tasks {
		for _, action := range task.Actions {
			netplan, _ := strconv.ParseBool(action.Environment["STATIC_NETPLAN"]) // The preview reports what is neither true nor false.
			if netplan || shortName(action.Image) == noCloudSeed {
				return true
			}
		}
	}
	return false
}

// Mentions tells whether the tasks give any action the text, in whichever case.
func Mentions(tasks []tinkv1.Task, text string) bool {
	var given []string
	for _, task := range tasks {
		for _, action := range task.Actions {
			given = slices.Concat(given, action.Command, slices.Collect(maps.Values(task.Environment)), slices.Collect(maps.Values(action.Environment)))
		}
	}
	return strings.Contains(strings.ToLower(strings.Join(given, "\n")), strings.ToLower(text))
}
