package clusterfile

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ingot/ingot/internal/base/finding"
)

// DefaultUser is the login of a machine config that names none, as in EKS Anywhere.
const DefaultUser = "ec2-user"

// These are within what Cluster API stores.
const (
	maxUsers    = 50
	maxKeys     = 100
	maxKeyBytes = 2000
)

var (
	userName  = regexp.MustCompile(`^[a-z_][a-z0-9_.-]{0,31}$`)
	publicKey = regexp.MustCompile(`^(ssh|ecdsa|sk)-[^\n]*$`)
	// No top-level domain is a number, so such a name is a mistyped address.
	numericTail = regexp.MustCompile(`(^|\.)\d+$`)
)

func readMachineConfig(n node, shared image) *NodeGroup {
	spec := n.object(nil, "hardwareSelector", "hardwareAffinity", "osFamily", "osImageURL", "templateRef", "templateOverride", "users", "hostOSConfiguration",
		"files", "preKubeadmCommands", "postKubeadmCommands")
	g := &NodeGroup{}
	g.Affinity, g.At.Affinity = spec.affinity()
	g.OSFamily, g.At.OSFamily = spec.get("osFamily").osFamily(), spec.get("osFamily").place()

	chosen := spec.get("osImageURL").image()
	if chosen.source != "" && shared.source != "" {
		n.report(chosen.at.Error(fmt.Sprintf("is also set for the whole datacenter on line %d", shared.at.Line), "keep one of them"))
	} else if chosen.source == "" && !chosen.faulty && (shared.source != "" || shared.faulty) {
		chosen = shared
	}
	g.OSImageURL, g.At.OSImageURL, g.NoImage = chosen.source, chosen.at, chosen.source == "" && !chosen.faulty

	g.readTemplate(spec.get("templateRef"))
	g.readTemplateOverride(spec.get("templateOverride"))
	g.readExtras(spec)
	g.Users, g.At.Users = spec.get("users").users(), spec.get("users").placeShowing("")
	g.HostOS = spec.get("hostOSConfiguration").hostOS(g.OSFamily)
	return g
}

// readTemplate follows a templateRef. EKS Anywhere's own examples name no
// template, or one that is not there, to get the default.
func (g *NodeGroup) readTemplate(n node) {
	g.At.Template = n.place()
	nameAt := n.referenceName(kindTemplate)
	name := nameAt.text()
	if name == "" {
		return
	}
	if d, fix := n.find(kindTemplate, name); fix == "" {
		g.Template, g.Steps, g.At.Template = name, d.steps(), nameAt.place()
	} else if !n.unreadable {
		n.report(nameAt.place().Warning("names no "+kindTemplate+" in this file, so the default install steps are used", fix))
	}
}

// readTemplateOverride takes a template as Tinkerbell's own provider does: as text,
// which need not be YAML until it is rendered.
func (g *NodeGroup) readTemplateOverride(n node) {
	if n.blank() {
		return
	}
	switch text := n.verbatim(); {
	case text == "" || !n.fits(len(text), maxTemplateBytes, "put large files into the node image"):
	case g.Template != "":
		n.failUnseen("is set beside templateRef", "keep one of them")
	case !isGoTemplate(text):
		n.failUnseen(badAction, badActionFix)
	default:
		g.Template, g.Steps, g.At.Template = "templateOverride", &Steps{Text: text, at: n, templated: []node{n}}, n.placeShowing("")
	}
}

func (n node) osFamily() string {
	families := []string{Debian, Ubuntu, RedHat, Bottlerocket}
	family := strings.ToLower(n.text())
	if family == "" || slices.Contains(families, family) {
		return family
	}
	fix := "write one of " + strings.Join(families, ", ") + ", or leave it to the image"
	if meant, near := finding.Nearest(family, families); near {
		fix = "did you mean " + meant + "?"
	}
	n.fail("is not an OS family", fix)
	return ""
}

// isHost reports whether text is a DNS name or, if allowed, an IP address.
func isHost(text string, allowAddress bool) bool {
	if address, err := netip.ParseAddr(text); err == nil {
		return allowAddress && address.Zone() == ""
	}
	return validation.IsDNS1123Subdomain(strings.ToLower(text)) == nil && !numericTail.MatchString(text)
}

func (n node) users() []User {
	var users []User
	keyCount := 0
	lines := map[string]int{}
	for _, item := range n.itemsUpTo(maxUsers, "let several people share a login") {
		fields := item.object(nil, "name", "sshAuthorizedKeys")
		nameAt, keys := fields.get("name"), fields.get("sshAuthorizedKeys")
		user := User{Name: nameAt.text()}
		if user.Name == "" {
			user.Name = DefaultUser
		}
		for _, key := range keys.items() {
			if key.blank() {
				continue
			}
			if keyCount++; keyCount == maxKeys+1 {
				key.failUnseen(fmt.Sprintf("takes this machine config past the limit of %d keys", maxKeys), "deliver the others as a file")
			}
			if text := key.sshKey(); text != "" {
				user.SSHAuthorizedKeys = append(user.SSHAuthorizedKeys, text)
			}
		}
		switch {
		case !userName.MatchString(user.Name):
			nameAt.fail("is not a login name", "use up to 32 lower-case letters, digits, '-', '_' and '.', with a letter first")
		case lines[user.Name] != 0:
			nameAt.fail(fmt.Sprintf("is also the user on line %d", lines[user.Name]), "list all of a user's keys in one item")
		default:
			lines[user.Name] = nameAt.line
			users = append(users, user)
		}
	}
	return users
}

// sshKey returns a key's type and data. The comment is free text, so it is dropped.
func (n node) sshKey() string {
	const fix = "paste a whole public key: the one line in a file such as ~/.ssh/id_ed25519.pub, which `ssh-keygen -t ed25519` makes"
	text := n.text()
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(text))
	at := n.placeShowing("")
	if publicKey.MatchString(text) {
		at = n.place()
	}
	switch {
	case text == "":
	case strings.Contains(text, "PRIVATE KEY"):
		n.report(n.placeShowing("").Error("is a private key, which must stay secret", fix))
	case err != nil:
		n.report(at.Error("does not parse as an SSH public key", fix))
	case strings.ContainsAny(text, "\r\n"):
		n.report(at.Error("has several lines", "give each key an item of its own"))
	case len(ssh.MarshalAuthorizedKey(key)) > maxKeyBytes:
		n.report(at.Error("is longer than the limit of 2,000 characters", fix))
	case len(options) > 0:
		n.report(at.Error("has options before the key, which Ingot would not pass on", "delete them, if the key may have full access"))
	default:
		return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
	}
	return ""
}
