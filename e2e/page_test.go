package e2e

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/ingot/ingot/internal/lab"
	"github.com/ingot/ingot/internal/lab/labcluster"
)

// hostile would make elements and a request, if it were taken for markup.
const hostile = `<img src="/x" onerror="alert(1)"><script>alert(2)</script>`

func (b *browser) wantNoMarkupTaken() {
	b.t.Helper()
	if got := b.value(`document.querySelectorAll('main img, body script').length`); got != "0" {
		b.t.Errorf("a machine's text has made %s elements", got)
	}
}

// find types into the search field, which it reaches by the keyboard.
func (b *browser) find(keys string) {
	b.t.Helper()
	// chromedp sends the slash as text too, even when the page has taken the key.
	b.press("/" + kb.Backspace + keys)
}

func TestThePageFollowsARunAndItsResumption(t *testing.T) {
	t.Parallel()
	s := newScripted(t, nodeMAC)
	b, link := s.newBrowser(), s.create.link()
	b.open(link)
	b.see("#machines a", node, "192.0.2.11", "power")
	b.see("#log", saysPowerOn)
	s.leaseAsFirmware()
	b.see("#machines .place", "loader")

	// The loader's patience runs out meanwhile.
	s.run("ip", "link", "set", lab.Interface, "address", "02:00:5e:10:00:07")
	_ = s.udhcpc(asFirmware()...).Run() // It gets no answer.
	b.see("#drafts li", "02:00:5e:10:00:07")
	b.click("#drafts button")
	b.see("#drafts button", "Copied")
	b.find("")
	b.press("v", chromedp.KeyModifiers(kb.ModifierCtrl))
	b.await(func() string { return b.value("search.value") }, "node-100007,")
	s.wantValidOnceFilled(strings.TrimSpace(b.value("search.value")))
	b.see("#shortfall", "No machine matches")
	b.press(kb.Escape)
	s.run("ip", "link", "set", lab.Interface, "address", nodeMAC)

	b.see("#machines .place", "loader · stalled")
	s.create.await("4. The switch drops", commandLimit)
	for i, advice := range strings.Split(strings.TrimSpace(b.text("#diagnosis li")), "\n") {
		wantAll(t, s.create.text(), fmt.Sprintf("%d. %s\n", i+1, advice))
	}
	b.see("#diagnosis", "the loader was offered, but never fetched", "A firewall on this host drops TFTP")

	s.fetchLoader()
	s.leaseAsIPXE()
	s.fetchScript()
	b.see("#machines .place", "kernel")
	agent := s.enrolBy(bootScript, nodeMAC)
	action := agent.next()
	agent.tell("output", map[string]any{"text": "\x1b[31m" + hostile + "\n"})
	b.await(func() string {
		agent.tell("progress", map[string]any{"done": 1 << 20, "total": 64 << 20})
		return b.text("#machines .news")
	}, action.Name+": 1.0 MiB of 64 MiB")
	b.see("#waterfall .label", "power\ndhcp\nloader\nscript\nkernel\nagent\n"+action.Name)
	b.see("#log", "fetched snponly.efi", hostile)
	agent.tell("result", map[string]any{"actionID": action.ID, "failed": true, "message": "`" + hostile + "`"})
	s.create.exit(1, commandLimit)
	b.see("#banner", "Ingot failed", node+" could not be installed")
	b.see("#machines .place", "Failed · action")
	b.see("#diagnosis", hostile)
	if got := b.value("[log.scrollTop > 0, log.scrollHeight - log.scrollTop - log.clientHeight < 2]"); got != "true,true" {
		t.Errorf("whether the log has scrolled, and to its end: %s", got)
	}
	b.wantNoMarkupTaken()
	b.wantQuiet(link)

	resumed := s.site.create()
	b.open(resumed.link())
	b.see("#machines .place", "power")
	b.see("#earlier .label", "kernel\nagent\n"+action.Name)
	b.see("#log", hostile)
	resumed.interrupt()
	b.see("#banner", "Ingot was stopped")
	b.wantQuiet(resumed.link())
}

// wantValidOnceFilled adds a row from the page to hardware.csv.
func (s site) wantValidOnceFilled(row string) {
	s.t.Helper()
	file := string(orFatal(os.ReadFile(filepath.Join(s.Dir(), labcluster.HardwareFile)))(s.t))
	header, _, _ := strings.Cut(file, "\n")
	cells, blanks := strings.Split(row, ","), map[string]string{"ip_address": "192.0.2.12", "disk": "auto"}
	for i, column := range strings.Split(header, ",") {
		cells[i] += blanks[column]
	}
	writeFile(s.t, filepath.Join(s.Dir(), "more.csv"), file+strings.Join(cells, ",")+"\n")
	mustRun(s.t, s.command(ingot, "validate", "--hardware-csv", "more.csv"))
}

// oddMachine has hostile text wherever a manifest may, and a workflow for the scripted host.
var oddMachine = fmt.Sprintf(`apiVersion: tinkerbell.org/v1alpha1
kind: Hardware
metadata: {name: odd}
spec:
  interfaces:
  - netboot: {allowPXE: true, allowWorkflow: true}
    dhcp: {mac: %[1]q, hostname: %[2]q, ip: {address: 192.0.2.11, netmask: 255.255.255.0}}
---
apiVersion: tinkerbell.org/v1alpha1
kind: Template
metadata: {name: odd}
spec:
  data: |
    tasks: [{name: odd, worker: %[1]q, actions: [{name: %[2]q, image: reboot}]}]
---
apiVersion: tinkerbell.org/v1alpha1
kind: Workflow
metadata: {name: odd}
spec: {templateRef: odd, hardwareRef: odd}
`, nodeMAC, hostile)

func TestThePageHoldsAThousandMachines(t *testing.T) {
	t.Parallel()
	s := scripted{site: newSite(t, lab.Spec{
		Machines: []lab.Machine{{}}, Hosts: []lab.Host{{Name: scriptedHost, Address: netip.MustParseAddr("192.0.2.11")}},
	}, "unused.img")}
	macOf := func(i int) string { return fmt.Sprintf("02-00-5e-20-%02x-%02x", i>>8, i&255) }
	rows, scripts := "hostname,mac,ip_address,netmask,gateway,nameservers,labels,disk\n", []string{"-fsS", "--noproxy", "*"}
	for i := 1; i <= 1000; i++ {
		rows += fmt.Sprintf("m-%d,%s,10.0.%d.%d,16,10.0.0.1,10.0.0.1,,auto\n", i, macOf(i), 1+i/200, 1+i%200)
		if i > 100 {
			scripts = append(scripts, bootFiles+"/ipxe/script/"+macOf(i)+"/auto.ipxe")
		}
	}
	writeFile(t, filepath.Join(s.Dir(), "rack.csv"), rows)
	mustRun(t, s.command("ip", "route", "add", "10.0.0.0/16", "dev", lab.Interface))
	serve := start(t, s.command(ingot, "serve", "-z", "rack.csv", "--state-dir", stateDir, "--interface", lab.Interface))
	b, link := s.newBrowser(), serve.link()
	b.open(link + "#/m-500")
	b.see("#stages .idle b", "1,000")
	b.see("#detail", "m-500", "10.0.3.101", "Nothing has been heard")
	b.click("#machines [aria-current]")
	b.press(kb.ArrowDown)
	b.see("#name", "m-501")
	const place = "[document.activeElement.hash, document.activeElement.getBoundingClientRect().top]"
	before := b.value(place)

	serve.await("ready, with", commandLimit)
	s.run("curl", scripts...)
	b.see("#stages .kernel b", "900")
	// A nonce is refused to any address but the machine's own, with a warning.
	s.run("curl", "-sS", "--noproxy", "*", bootFiles+"/hookos/"+macOf(999)+"/nonce")
	b.see("#machines a:first-child", "m-999", "its nonce was refused")
	b.see("#log", "fetched its boot script")
	if after := b.value(place); after != before {
		t.Errorf("the focused row and its place were %s, and are %s", before, after)
	}

	listed := func() string { return "just " + b.value("machines.children.length") + " rows" }
	b.click("#stages .idle")
	b.await(listed, "just 100 rows")
	b.press(kb.Escape)
	b.find(macOf(777) + kb.Enter)
	b.see("#name", "m-777")
	b.await(listed, "just 1 rows")
	b.press(kb.Escape)

	apply := s.store("apply", "-f", "-")
	apply.Stdin = strings.NewReader(oddMachine)
	mustRun(t, apply)
	b.await(listed, "just 1001 rows")
	b.find("onerror" + kb.Enter)
	b.see("#facts", hostile)
	eventually(t, commandLimit, "nonce", func() *exec.Cmd {
		return s.on("curl", "-fsS", "--noproxy", "*", bootScript)
	})
	agent := s.enrolBy(bootScript, nodeMAC)
	agent.acknowledge(agent.next())
	b.see("#machines a", "Available", "the workflow odd has succeeded")
	b.see("#waterfall .label", hostile)
	b.wantNoMarkupTaken()
	mustRun(t, s.store("delete", "hardware", "odd"))
	b.see("#stages .all b", "1,000")
	b.wantQuiet(link)

	serve.stop(syscall.SIGKILL)
	b.see("#connection", "Connection lost")
	b.see("#banner", "No answer from Ingot")
}
