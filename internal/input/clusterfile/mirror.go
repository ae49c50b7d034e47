package clusterfile

import (
	"crypto/x509"
	"fmt"
	"net"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The environment variables that EKS Anywhere reads for a mirror.
const (
	envMirrorUser     = "REGISTRY_USERNAME"
	envMirrorPassword = "REGISTRY_PASSWORD"
	envMirrorCAFile   = "EKSA_REGISTRY_MIRROR_CA"
)

const (
	maxCABytes       = 32 << 10
	maxOCINamespaces = 20
)

var repositoryPath = regexp.MustCompile(`^([a-z0-9]+([._-]+[a-z0-9]+)*(/|$))*$`)

// RegistryMirror is the registry from which the nodes pull images.
type RegistryMirror struct {
	Host string `json:"Host"`
	Port int    `json:"Port"`
	// PlainHTTP is asked for with an endpoint that starts with http://.
	PlainHTTP          bool `json:"PlainHTTP"`
	InsecureSkipVerify bool `json:"InsecureSkipVerify"`
	// CACert is PEM, from the file or from the environment.
	CACert string `json:"CACert"`
	// Username and Password come from the environment, if the file says authenticate.
	Username, Password string `json:"-"`
	// Namespaces is empty for a mirror of every registry.
	Namespaces []OCINamespace `json:"Namespaces"`
}

// OCINamespace says below which path a mirror keeps a registry's images.
type OCINamespace struct {
	Registry  string `json:"Registry"`
	Namespace string `json:"Namespace"`
}

// Address returns the mirror's host and port.
func (m *RegistryMirror) Address() string { return net.JoinHostPort(m.Host, strconv.Itoa(m.Port)) }

// Replacement returns what stands for a registry in the name of an image, which is
// the registry itself if it is not mirrored. m may be nil.
func (m *RegistryMirror) Replacement(registry string) string {
	if m == nil {
		return registry
	}
	if len(m.Namespaces) == 0 {
		return m.Address()
	}
	for _, n := range m.Namespaces {
		if n.Registry == registry {
			return path.Join(m.Address(), n.Namespace)
		}
	}
	return registry
}

func (n node) registryMirror() *RegistryMirror {
	fields := n.object(nil, "endpoint", "port", "caCertContent", "authenticate", "insecureSkipVerify", "ociNamespaces")
	if n.blank() {
		return nil
	}
	m := &RegistryMirror{InsecureSkipVerify: fields.get("insecureSkipVerify").flag(), Namespaces: fields.get("ociNamespaces").ociNamespaces()}
	m.readAddress(fields.get("endpoint"), fields.get("port"))
	if ca := fields.get("caCertContent"); !m.PlainHTTP {
		m.CACert = ca.mirrorCA()
	} else if !ca.blank() {
		ca.failUnseen("has no use with an endpoint that starts with http://", "delete it, or delete http:// to reach the mirror over TLS")
	}
	if authenticate := fields.get("authenticate"); authenticate.flag() {
		m.Username, m.Password = n.attachments.variable(envMirrorUser), n.attachments.variable(envMirrorPassword)
		if m.Username == "" || m.Password == "" || !utf8.ValidString(m.Username+m.Password) {
			fix := "export " + envMirrorUser + " and " + envMirrorPassword + "; with sudo, use sudo -E"
			if n.attachments.isStored {
				fix = "export " + envMirrorUser + " and " + envMirrorPassword + ", and apply what --dry-run prints with --show-secrets"
			}
			authenticate.fail("needs the mirror's login, which is not in the environment", fix)
		}
	}
	return m
}

func (m *RegistryMirror) readAddress(endpoint, port node) {
	const fix = "give the mirror's name or address, with http:// in front if it has no TLS; a path goes into ociNamespaces"
	text := strings.ToLower(endpoint.requiredText(fix))
	m.PlainHTTP, m.Port = strings.HasPrefix(text, "http://"), 443
	if m.PlainHTTP {
		m.Port = 80
	}
	host := strings.TrimSuffix(webScheme.ReplaceAllString(text, ""), "/")
	name, ownPort, err := net.SplitHostPort(host)
	hasPort := err == nil && isPort(ownPort)
	if hasPort {
		host = name
		m.Port, _ = strconv.Atoi(ownPort) // isPort has parsed it.
	}
	if isHost(host, true) {
		m.Host = host
	} else if text != "" {
		endpoint.report(endpoint.urlPlace().Error("is neither an IP address nor a DNS name", fix))
	}
	if port.blank() {
		return
	}
	number, ok := port.number(m.Port, 1, 65535)
	if ok && hasPort && number != m.Port {
		port.fail(fmt.Sprintf("differs from the port in endpoint, %d", m.Port), "keep one of them")
	}
	m.Port = number
}

func (n node) mirrorCA() string {
	text, subject := n.text(), "is"
	if file := n.attachments.variable(envMirrorCAFile); text == "" && file != "" {
		data, err := n.attachments.file(file, maxCABytes)
		if err != nil {
			n.fail("is left to "+envMirrorCAFile+", whose file cannot be read: "+err.Error(), "correct the variable, or unset it")
			return ""
		}
		text, subject = strings.TrimSpace(string(data)), "is left to "+envMirrorCAFile+", whose file is"
	}
	const fix = "give the certificate of the mirror's CA, from BEGIN CERTIFICATE to END CERTIFICATE, below caCertContent: |"
	switch {
	case text == "" || !n.fits(len(text), maxCABytes, fix):
	case strings.Contains(text, "PRIVATE KEY"):
		n.failUnseen(subject+" a private key, which must stay secret", fix)
	case !x509.NewCertPool().AppendCertsFromPEM([]byte(text)):
		n.failUnseen(subject+" not a certificate in PEM form", fix)
	default:
		return text + "\n"
	}
	return ""
}

func (n node) ociNamespaces() (namespaces []OCINamespace) {
	const fix = "name the registry that is mirrored, such as docker.io"
	lines := map[string]int{}
	for _, item := range n.itemsUpTo(maxOCINamespaces, "delete the list, and every registry is mirrored") {
		fields := item.object(nil, "registry", "namespace")
		registryAt, namespaceAt := fields.get("registry"), fields.get("namespace")
		registry, namespace := strings.ToLower(registryAt.requiredText(fix)), strings.Trim(namespaceAt.text(), "/")
		if len(namespace) > 255 || !repositoryPath.MatchString(namespace) {
			namespaceAt.fail("is not a path in a registry", "use lower-case letters, digits, '-', '_', '.' and '/'")
		}
		switch {
		case registry == "":
		case !isHost(portSuffix.ReplaceAllString(registry, ""), true):
			registryAt.report(registryAt.urlPlace().Error("is not the name of a registry", fix))
		case lines[registry] != 0:
			registryAt.fail(fmt.Sprintf("is also the registry on line %d", lines[registry]), "keep one of them")
		default:
			lines[registry] = registryAt.line
			namespaces = append(namespaces, OCINamespace{registry, namespace})
		}
	}
	return namespaces
}
