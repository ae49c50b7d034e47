package apiserver_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/store/apiserver"
)

type kubectl struct {
	t   *testing.T
	dir string
}

func (k kubectl) command(arguments string) *exec.Cmd {
	cmd := exec.CommandContext(k.t.Context(), "kubectl", append(strings.Fields(arguments), "--cache-dir", filepath.Join(k.dir, "cache"))...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+filepath.Join(k.dir, "kubeconfig"))
	return cmd
}

func (k kubectl) expect(succeeds bool, arguments, input, pattern string) {
	k.t.Helper()
	cmd := k.command(arguments)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if (err == nil) != succeeds || !regexp.MustCompile("(?s)"+pattern).Match(output) {
		k.t.Errorf("kubectl %s: %v; want success %t and %q in:\n%s", arguments, err, succeeds, pattern, output)
	}
}

const manifests = `
apiVersion: example.test/v1
kind: Widget
metadata: {name: one}
spec: {colour: red}
---
apiVersion: v1
kind: Secret
metadata: {name: one, labels: {colour: red}}
stringData: {colour: red}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: one}
data: {colour: red}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: one}
spec: {holderIdentity: red, leaseDurationSeconds: 5}
`

func TestKubectl(t *testing.T) {
	t.Parallel()
	k := kubectl{t, t.TempDir()}
	start(t, apiserver.Options{Dir: k.dir, CRDs: widgetCRDs(t)})

	k.expect(true, "version", "", `Server Version: v1\.\d+\.0\+ingot`)
	k.expect(true, "apply -f -", manifests, `(one created.*){4}`)
	k.expect(true, "apply -f -", strings.ReplaceAll(manifests, "red", "blue"), `^(\S+ configured\n){4}$`)
	k.expect(true, "get widgets,secrets,cm,leases -A", "", `COLOUR.*eksa-system +widget\S+ +blue.*Opaque +1 .*configmap/one +1 .*HOLDER.*blue`)
	k.expect(false, "apply --server-side --field-manager other -f -", manifests, `conflict`)
	k.expect(true, "apply --server-side --force-conflicts -f -", manifests, `(serverside-applied.*){4}`)
	k.expect(true, "get secret one -o jsonpath={.data.colour}{.stringData}", "", `^cmVk$`)
	k.expect(false, "apply -f -", strings.Replace(manifests, "stringData", "stringDate", 1), `unknown field "stringDate"`)
	k.expect(true, "explain secret.stringData", "", `map\[string\]string.*write-only`)
	k.expect(true, "get --raw /apis", "", `"APIGroupList".*coordination.k8s.io/v1.*example.test/v1`)
	k.expect(true, "get --raw /openapi/v2", "", `io.k8s.api.core.v1.Secret.*test.example.v1.Widget`)

	uid, err := k.command("get widget one -o jsonpath={.metadata.uid}").Output()
	must(t, err)
	k.expect(true, "create -f -", `---
{apiVersion: v1, kind: Event, metadata: {name: e}, reason: Painted,
involvedObject: {kind: Widget, namespace: eksa-system, name: one, uid: `+string(uid)+`}}`, "created")
	k.expect(true, "describe widget/one secret/one ns/default", "", `Colour: +red.*Painted.*colour: +3 bytes.*Status: +Active`)
	k.expect(true, "get events --field-selector reason=Other", "", `No resources`)

	watch := k.command("get widgets --watch --output-watch-events --no-headers")
	stdout, err := watch.StdoutPipe()
	must(t, err)
	must(t, watch.Start())
	t.Cleanup(func() { _ = watch.Wait() })
	lines := bufio.NewScanner(stdout)
	if !lines.Scan() || !strings.HasPrefix(lines.Text(), "ADDED") {
		t.Fatalf("the watch began with %q", lines.Text())
	}
	k.expect(true, "delete -f -", manifests, `(deleted.*){4}`)
	if !lines.Scan() || !strings.HasPrefix(lines.Text(), "DELETED") {
		t.Errorf("the watch went on with %q", lines.Text())
	}
}
