package crashtest

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/internal/image/nodeimage"
	"github.com/ingot/ingot/workflows/internal/protocol"
	"github.com/ingot/ingot/workflows/internal/sitetest"
)

const (
	bmcPassword      = "MarkerOfTheBMC"
	registryPassword = "MarkerOfRegistryAuth"
	actionPassword   = "MarkerOfOCI2Disk"
	mirrorPassword   = "MarkerOfTheMirror"
	proxyPassword    = "MarkerOfTheProxy"
	urlPassword      = "MarkerOfTheLogin"
	urlQuery         = "MarkerOfTheQuery"
	userData         = "MarkerOfUserData"
	ownVariable      = "MarkerOfAVariable"
	bootstrapToken   = "marker.ofbootstraptoken"

	// servers is the image's server, the registry and the BMC.
	servers  = routerAddress + ":8080"
	proxyURL = "http://user:" + proxyPassword + "%21@" + routerAddress + ":3128"
)

func imageURL(path string) string {
	return "http://user:" + urlPassword + "%2F@" + servers + path + "?signature=" + urlQuery + "%3D"
}

const clusterFile = `apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: Cluster
metadata: {name: site}
spec:
  kubernetesVersion: %q
  datacenterRef: {kind: TinkerbellDatacenterConfig, name: site}
  clusterNetwork: {pods: {cidrBlocks: [10.244.0.0/16]}, services: {cidrBlocks: [10.96.0.0/12]}}
  controlPlaneConfiguration: {count: 1, endpoint: {host: 10.1.0.100}, machineGroupRef: {kind: TinkerbellMachineConfig, name: site}}
  proxyConfiguration: {httpProxy: %[2]q, httpsProxy: %[2]q}
  registryMirrorConfiguration: {endpoint: "http://` + servers + `", authenticate: true}
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellDatacenterConfig
metadata: {name: site}
spec: {tinkerbellIP: 10.1.0.101, osImageURL: %q}
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata: {name: site}
spec: {hardwareSelector: {name: node-0}, users: [{name: admin}]}
`

// secretSite notes what reaches the servers and machines, where the secrets belong.
type secretSite struct {
	*site
	ctx       context.Context
	mu        sync.Mutex
	delivered strings.Builder
}

func (s *secretSite) deliver(values ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintln(&s.delivered, values...)
}

func TestNoSecretLeaks(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	s := &secretSite{site: newSite(t, 2), ctx: ctx}
	defer syscall.Umask(syscall.Umask(0))
	s.must(errors.Join(os.Mkdir(s.stateDir, 0o777), os.Chmod(s.stateDir, 0o777)))
	t.Setenv("REGISTRY_USERNAME", "user")
	t.Setenv("REGISTRY_PASSWORD", mirrorPassword+"!")
	s.write("auth.json", fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, servers, base64.StdEncoding.EncodeToString([]byte("user:"+registryPassword))))
	s.write("hardware.csv", fmt.Sprintf("%s,bmc_ip,bmc_username,bmc_password\n%s,,,\n%s,http://%s,admin,%s!\n",
		columns, s.machines[0].row(), s.machines[1].row(), servers, bmcPassword))
	s.startServers()
	flags := []string{"-v", "9", "--registry-auth", "auth.json", "--insecure-registry", servers}

	s.failToCreateCluster(flags)
	s.serveAndFail(flags)

	markers := []string{bmcPassword, registryPassword, actionPassword, mirrorPassword, proxyPassword, urlPassword, urlQuery, userData, ownVariable}
	for _, marker := range markers {
		if !holds(s.delivered.String(), marker) {
			t.Errorf("%s never got to where it is needed", marker)
		}
	}
	places := s.everythingShown()
	for _, marker := range append(append(markers, bootstrapToken), s.madeSecrets()...) {
		for place, text := range places {
			for line := range strings.Lines(text) {
				if holds(line, marker) {
					t.Errorf("%s has %s: %.1000s", place, marker, line)
				}
			}
		}
	}
	s.wantPrivateState()
}

// startServers gives out one image. It refuses all else, and repeats what was asked, as web servers do.
func (s *secretSite) startServers() {
	image := s.smallImage()
	listener, err := net.Listen("tcp", servers)
	s.must(err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		body, _ := io.ReadAll(r.Body)
		s.deliver(r.URL, password, string(body))
		switch strings.TrimSuffix(r.URL.Path, "/") {
		case "/os.img":
			http.ServeFile(w, r, image)
		case "/redfish/v1":
			fmt.Fprint(w, `{"RedfishVersion": "1.6.0", "Systems": {"@odata.id": "/redfish/v1/Systems"}, "Links": {"Sessions": {"@odata.id": "/redfish/v1/Sessions"}}}`)
		default:
			w.Header().Set("WWW-Authenticate", `Basic realm="site"`)
			http.Error(w, "you may not have "+r.URL.String(), http.StatusUnauthorized)
		}
	})}
	go func() { _ = server.Serve(listener) }()
	s.Cleanup(func() { server.Close() })
}

// smallImage passes for a node's image, but cannot boot.
func (s *site) smallImage() string {
	image := filepath.Join(s.dir, "os.img")
	s.write("root/etc/os-release", "ID=ubuntu\n")
	s.write("root/etc/cloud/cloud.cfg", "{}\n")
	s.write("root/etc/kubernetes-version", "v"+nodeimage.DefaultVersion+".2\n")
	s.admin.Run("truncate", "-s", "20M", image)
	s.admin.Run("sgdisk", "-n", "1:1M:+1M", "-t", "1:ef00", "-n", "2:2M:+16M", image)
	s.admin.Run("mke2fs", "-q", "-t", "ext4", "-d", filepath.Join(s.dir, "root"), "-E", "offset=2097152", image, "16M")
	return image
}

func (s *secretSite) failToCreateCluster(flags []string) {
	create := func(proxy, path string) *sitetest.Run {
		s.write("cluster.yaml", fmt.Sprintf(clusterFile, nodeimage.DefaultVersion, proxy, imageURL(path)))
		return s.start(append([]string{"create", "cluster", "-f", "cluster.yaml", "-z", "hardware.csv",
			"--state-dir", s.stateDir, "--interface", "lan", "--skip-ip-check"}, flags...)...)
	}
	create(proxyURL+"/a/path", "/os.img").Exit(1, "httpProxy")
	create(proxyURL, "/denied.img").Exit(1, "denied.img")

	creation := create(proxyURL, "/os.img").AwaitText("power on node-0")
	var reporter *protocol.Client
	var seed protocol.Seed
	_, err := s.machines[0].work(s.ctx, func(agent *protocol.Client, action protocol.Action) (err error) {
		if action.Builtin() == protocol.ActionSeed {
			seed, err = agent.Seed(s.ctx)
			reporter = agent.Delegate(seed.FirstBootToken).Client()
		}
		return errors.Join(err, s.perform(agent, action))
	})
	if err != nil || reporter == nil {
		s.Fatalf("the install failed: %v\n%s", err, creation.Output())
	}
	s.deliver(string(seed.UserData))
	s.machines[0].credentials = append(s.machines[0].credentials, seed.FirstBootToken)
	_, fromKey, _ := strings.Cut(string(seed.UserData), "/etc/kubernetes/pki/ca.key")
	key, _, _ := strings.Cut(fromKey, "path:")
	printed := fmt.Sprintf("[WARNING HTTPProxy]: Connection uses proxy %q\nUsing token: %s\n%s", proxyURL, bootstrapToken, key)
	s.must(reporter.FirstBoot(s.ctx, protocol.FirstBoot{Output: printed, Outcome: protocol.Failed, Message: printed}))
	creation.Exit(1, "Using token: (hidden)")
}

// perform prints all that an action is given, and asks for what it would.
func (s *secretSite) perform(agent *protocol.Client, action protocol.Action) (err error) {
	s.deliver(action)
	printed := fmt.Sprintf("env: %q\n", action.Command)
	for name, value := range action.Environment {
		printed += fmt.Sprintf("%s=%s\n%q %s %s\n", name, value, value, url.QueryEscape(value), base64.StdEncoding.EncodeToString([]byte(value)))
	}
	s.must(errors.Join(agent.Output(s.ctx, printed), agent.Progress(s.ctx, protocol.Progress{Message: printed})))
	switch action.Builtin() {
	case protocol.ActionImage, protocol.ActionOCIImage:
		_, err = agent.Image(s.ctx, protocol.ImageRequest{})
	case protocol.ActionArchive:
		_, err = agent.Archive(s.ctx)
	case "":
		_, err = agent.Container(s.ctx, protocol.ContainerRequest{Architecture: "amd64"})
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, printed)
	}
	return nil
}

// serveAndFail leaves the server running, with a failed Workflow for each way in which a secret travels.
func (s *secretSite) serveAndFail(flags []string) {
	server, m := s.serve(flags...).AwaitText(saysReady), s.machines[1]
	store, hardware := s.store(), &tinkv1.Hardware{}
	s.must(store.Get(s.ctx, client.ObjectKey{Name: m.name}, hardware))
	hardware.Spec.UserData = new("#cloud-config\npassword: \"" + userData + "\"\n")
	s.must(store.Update(s.ctx, hardware))
	for i, test := range []struct {
		action, says string
		noAgent      bool
		mode         tinkv1.BootMode
	}{
		{action: fmt.Sprintf("image2disk, environment: {IMG_URL: %q}", imageURL("/no-image")), says: "no-image"},
		{action: fmt.Sprintf("archive2disk, environment: {ARCHIVE_URL: %q}", imageURL("/no-archive")), says: "no-archive"},
		{action: "oci2disk, environment: {IMG_URL: '" + servers + "/no-disk', REGISTRY_USERNAME: user, REGISTRY_PASSWORD: " + actionPassword + "}", says: "no-disk"},
		{action: fmt.Sprintf("'%s/no-tool', command: [run, '{{ .Hardware.UserData | b64enc }}'], environment: {"+
			"HTTPS_PROXY: %q, SOURCE_URL: %q, API_TOKEN: %q, CONTENTS: {{ .Hardware.UserData | quote }} }",
			servers, proxyURL, imageURL("/"), ownVariable+"&"), says: "no-tool"},
		{action: "reboot}{{ fail .Hardware.UserData }}", says: "its message is not shown", noAgent: true},
		{action: "reboot", says: "netboot-node-1", noAgent: true, mode: tinkv1.BootModeNetboot},
	} {
		workflow := m.workflow(fmt.Sprint("template-", i), i)
		workflow.Spec.BootOptions.BootMode = test.mode
		text := "tasks:\n- worker: '{{ .device_1 }}'\n  actions:\n  - {name: step, image: " + test.action + "}\n"
		s.must(errors.Join(store.Create(s.ctx, template(workflow.Spec.TemplateRef, text)), store.Create(s.ctx, workflow)))
		if !test.noAgent {
			_, err := m.work(s.ctx, s.perform)
			s.must(err)
		}
		server.Await("the failure of "+workflow.Name, func() bool {
			s.must(store.Get(s.ctx, client.ObjectKeyFromObject(workflow), workflow))
			return workflow.Status.State == tinkv1.WorkflowStateFailed
		})
		if status := fmt.Sprint(workflow.Status); !strings.Contains(status, test.says) {
			s.Errorf("want %q in %s", test.says, status)
		}
	}
	s.start("power", "status", m.name, "--state-dir", s.stateDir, "-v", "9").Exit(1)
}
