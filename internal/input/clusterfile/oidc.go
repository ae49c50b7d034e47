package clusterfile

import (
	"maps"
	"net/url"
	"slices"
	"strings"
)

// readIdentityProviders turns an OIDCConfig into the API server's flags, as EKS Anywhere does.
func (c *Cluster) readIdentityProviders(references node) {
	var isRead bool
	for _, reference := range references.items() {
		quiet := reference
		quiet.muted = true
		if kind := quiet.object(nil, "kind").get("kind"); kind.text() == kindAWSIAM {
			kind.muted = reference.muted
			kind.fail("is not one that Ingot acts on, so those users could not sign in", "delete this item, or use an "+kindOIDC)
			continue
		}
		nameAt, d := reference.follow(reference, kindOIDC)
		switch {
		case isRead:
			nameAt.fail("is a second "+kindOIDC+", and the API server's flags hold only one", "keep one")
		case d != nil:
			c.addFlags(d.spec.oidcFlags())
		}
		isRead = true
	}
}

// oidcFlag is the value of one of the API server's flags, and where it was written.
type oidcFlag struct {
	value string
	at    node
}

func (n node) oidcFlags() map[string]oidcFlag {
	fields := n.object(nil, "clientId", "issuerUrl", "usernameClaim", "usernamePrefix", "groupsClaim", "groupsPrefix", "requiredClaims")
	flags := map[string]oidcFlag{}
	for field, flag := range map[string]string{
		"usernameClaim": "oidc-username-claim", "usernamePrefix": "oidc-username-prefix",
		"groupsClaim": "oidc-groups-claim", "groupsPrefix": "oidc-groups-prefix",
	} {
		flags[flag] = oidcFlag{fields.get(field).text(), fields.get(field)}
	}
	client := fields.get("clientId")
	flags["oidc-client-id"] = oidcFlag{client.requiredText("give the id under which the issuer knows this cluster"), client}

	const issuerFix = "give the issuer's URL as its tokens have it, as in https://sso.example.com"
	issuer := fields.get("issuerUrl")
	text := issuer.requiredText(issuerFix)
	if u, err := url.Parse(text); err == nil && u.Scheme == "https" && u.Host != "" && u.User == nil && !strings.ContainsAny(text, "?#") {
		flags["oidc-issuer-url"] = oidcFlag{text, issuer}
	} else if text != "" {
		issuer.failUnseen("is not an https URL without a login, a query or a fragment", issuerFix)
	}

	for _, item := range fields.get("requiredClaims").itemsUpTo(1, "keep one") {
		required := item.object(nil, "claim", "value")
		claim := required.get("claim").requiredText("name the claim that every token must have")
		value := required.get("value").requiredText("give the value that the claim must have")
		if strings.ContainsAny(claim, "=,") || strings.Contains(value, ",") {
			item.failUnseen("has a comma, or a claim with =, which the API server's flag cannot hold", "require another claim")
		}
		flags["oidc-required-claim"] = oidcFlag{claim + "=" + value, item}
	}
	return flags
}

func (c *Cluster) addFlags(flags map[string]oidcFlag) {
	args := map[string]string{}
	maps.Copy(args, c.ControlPlane.APIServerExtraArgs)
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		flag := flags[name]
		_, isGiven := args[name]
		switch {
		case flag.value == "":
		case isGiven:
			flag.at.failUnseen("is also given as "+name+" in apiServerExtraArgs", "delete that flag")
		case flag.at.suitsAFlag(flag.value):
			args[name] = flag.value
		}
	}
	c.ControlPlane.APIServerExtraArgs = args
}
