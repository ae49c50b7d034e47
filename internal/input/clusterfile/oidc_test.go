package clusterfile

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func withOIDC(t *testing.T, references, spec string) string {
	return withSpec(t, "identityProviderRefs: ["+references+"]") + "\n---\n{apiVersion: " + apiVersion + ", kind: OIDCConfig, metadata: {name: sso}, spec: {" + spec + "}}\n"
}

const (
	toSSO    = "{kind: OIDCConfig, name: sso}"
	leastSSO = "clientId: edge, issuerUrl: 'https://sso.example.com/realm'"
)

func TestAnOIDCConfigBecomesFlagsInAFileAndInTheStore(t *testing.T) {
	file := mustParse(t, withOIDC(t, toSSO, leastSSO+", usernameClaim: email, usernamePrefix: 'sso:', groupsClaim: teams, groupsPrefix: 'team:', requiredClaims: [{claim: hd, value: example.com}]"))
	documents, err := file.Documents()
	if err != nil || !slices.Contains(documents[0].References(), Reference{kindOIDC, "sso"}) {
		t.Fatalf("got %v and the references %v", err, documents[0].References())
	}
	stored, findings := ReadStored(documents, file.Attachments)
	if len(findings) > 0 {
		t.Fatal(report(findings))
	}
	want := map[string]string{
		"oidc-client-id": "edge", "oidc-issuer-url": "https://sso.example.com/realm", "oidc-required-claim": "hd=example.com",
		"oidc-username-claim": "email", "oidc-username-prefix": "sso:", "oidc-groups-claim": "teams", "oidc-groups-prefix": "team:",
	}
	for _, cluster := range []*Cluster{file, stored} {
		if got := cluster.ControlPlane.APIServerExtraArgs; !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestEachFaultOfAnIdentityProviderGetsOneFinding(t *testing.T) {
	for want, text := range map[string]string{
		"clientId":                  withOIDC(t, toSSO, "issuerUrl: 'https://a'"),
		"is not an https URL":       withOIDC(t, toSSO, "clientId: edge, issuerUrl: 'http://a'"),
		"without a login":           withOIDC(t, toSSO, "clientId: edge, issuerUrl: 'https://me:SECRET@a'"),
		"would not reach the node":  withOIDC(t, toSSO, leastSSO+", groupsPrefix: '{{ x }}'"),
		"limit of 1":                withOIDC(t, toSSO, leastSSO+", requiredClaims: [{claim: a, value: b}, {claim: c, value: d}]"),
		"has a comma":               withOIDC(t, toSSO, leastSSO+", requiredClaims: [{claim: a, value: 'b,c=d'}]"),
		"is a second OIDCConfig":    withOIDC(t, toSSO+", "+toSSO, leastSSO),
		"could not sign in":         withOIDC(t, toSSO+", {kind: AWSIamConfig, name: iam}", leastSSO),
		"did you mean sso?":         withOIDC(t, "{kind: OIDCConfig, name: ssoo}", leastSSO),
		"also given as oidc-client": strings.Replace(withOIDC(t, toSSO, leastSSO), "count: 1", "count: 1\n    apiServerExtraArgs: {oidc-client-id: other}", 1),
	} {
		checkOneFinding(t, text, want)
	}
}
