package main

import (
	"strings"
	"testing"
)

// ingot runs a command line in this process.
func ingot(t *testing.T, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	var out, errOut strings.Builder
	status = run(t.Context(), append([]string{"ingot"}, args...), strings.NewReader(""), &out, &errOut)
	return status, out.String(), errOut.String()
}
