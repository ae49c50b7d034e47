package clusterfile

import (
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

const maxNoProxy = 200

// Proxy is the web proxy through which the nodes reach other networks.
type Proxy struct {
	// HTTP and HTTPS are URLs with a port. They may hold a password.
	HTTP, HTTPS string `json:"-"`
	NoProxy     []string
}

var portSuffix = regexp.MustCompile(`:\d{1,5}$`)

func (n node) proxy() *Proxy {
	fields := n.object(nil, "httpProxy", "httpsProxy", "noProxy")
	if n.blank() {
		return nil
	}
	proxy := &Proxy{HTTP: fields.get("httpProxy").proxyURL(), HTTPS: fields.get("httpsProxy").proxyURL()}
	for _, item := range fields.get("noProxy").itemsUpTo(maxNoProxy, "name whole domains and ranges") {
		if text := item.text(); isProxyException(text) {
			proxy.NoProxy = append(proxy.NoProxy, text)
		} else {
			item.report(item.urlPlace().Error("is not a host, a domain or a range of addresses", "give one in each item, such as .example.com or 10.0.0.0/8"))
		}
	}
	return proxy
}

func isProxyException(text string) bool {
	if _, err := netip.ParsePrefix(text); err == nil || text == "*" || isHost(text, true) {
		return true
	}
	return isHost(strings.TrimPrefix(strings.TrimPrefix(portSuffix.ReplaceAllString(text, ""), "*"), "."), true)
}

func (n node) proxyURL() string {
	const fix = "give a host and a port, as in http://proxy.example.com:3128; in a password, write special characters as %40 and the like"
	text := n.requiredText(fix)
	if text == "" || !n.fits(len(text), maxArgBytes, fix) {
		return ""
	}
	if !hasScheme.MatchString(text) {
		text = "http://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || !isWebURL(text) || !isHost(parsed.Hostname(), true) || !isPort(parsed.Port()) || len(parsed.Path) > 1 || strings.ContainsAny(text, "?#") {
		n.report(n.urlPlace().Error("is not the address of a proxy", fix))
		return ""
	}
	return (&url.URL{Scheme: parsed.Scheme, User: parsed.User, Host: parsed.Host}).String()
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}
