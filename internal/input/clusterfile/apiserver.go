package clusterfile

import (
	"fmt"
	"regexp"
	"strings"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/apiserver/pkg/audit/policy"
	sigsyaml "sigs.k8s.io/yaml"
)

const (
	maxAPIServerArgs    = 80
	maxArgBytes         = 1 << 10
	maxAuditPolicyBytes = 32 << 10
)

var (
	flagName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,99}$`)
	// expanded is what would be replaced on a flag's way through cloud-init, where nothing can escape it.
	expanded = regexp.MustCompile(`\{[{%#]|PROVIDER_ID|[\pC\p{Zl}\p{Zp}]`)

	reservedFlags = map[string]string{
		"advertise-address":        "delete it: each node advertises its ip_address from hardware.csv",
		"secure-port":              "delete it: the port is always 6443",
		"service-cluster-ip-range": "delete it, and set spec.clusterNetwork.services.cidrBlocks",
	}
)

func (n node) apiServerArgs() map[string]string {
	entries := n.entries()
	if len(entries) == 0 {
		return nil
	}
	if len(entries) > maxAPIServerArgs {
		n.fail(fmt.Sprintf("has more than the limit of %d flags", maxAPIServerArgs), "keep only those that differ from the API server's defaults")
		return nil
	}
	args := map[string]string{}
	for _, e := range entries {
		switch value := e.text(); {
		case !flagName.MatchString(e.key):
			e.failUnseen("is not the name of a flag", `write it in lower case with no dashes in front, as in event-ttl: "2h"`)
		case reservedFlags[e.key] != "":
			e.failUnseen("is a flag that Ingot sets", reservedFlags[e.key])
		case e.yaml == nil:
			e.fail("has no value", `give one, such as "true", or "" for an empty one`)
		case e.suitsAFlag(value):
			args[e.key] = value
		}
	}
	return args
}

// suitsAFlag reports a value that does not.
func (n node) suitsAFlag(value string) bool {
	if expanded.MatchString(value) {
		n.failUnseen("has a control character, {{, {%, {# or PROVIDER_ID, which would not reach the node as written", "write the value on one line without them")
		return false
	}
	return n.fits(len(value), maxArgBytes, "shorten it")
}

// auditPolicy checks a policy with the code that the API server loads it with,
// since the API server would not start with a faulty one.
func (n node) auditPolicy() string {
	const fix = "below auditPolicyContent: | write a policy with apiVersion: audit.k8s.io/v1, kind: Policy and rules"
	text := n.verbatim()
	if strings.TrimSpace(text) == "" || !n.fits(len(text), maxAuditPolicyBytes, "merge rules that are alike") {
		return ""
	}
	// The API server only logs a misspelt field, and then applies the rule more widely than was meant.
	err := sigsyaml.UnmarshalStrict([]byte(text), &auditv1.Policy{})
	if err == nil {
		_, err = policy.LoadPolicyFromBytes([]byte(text))
	}
	if err != nil {
		// Some of its errors go on to quote the whole policy.
		reason, _, _ := strings.Cut(err.Error(), " in '")
		n.failUnseen("is not an audit policy: "+strings.Join(strings.Fields(reason), " "), fix)
		return ""
	}
	return text
}
