//go:build e2e

package nodesettings

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	criv1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/ingot/ingot/internal/lab/netnstest"
)

func TestContainerdPullsFromTheMirror(t *testing.T) {
	quiet := log.New(io.Discard, "", 0)
	images := registry.New(registry.Logger(quiet))
	plain := httptest.NewServer(images)
	defer plain.Close()
	private := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "puller" || password != hostile {
			w.Header().Set("WWW-Authenticate", `Basic realm="mirror"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(w, r)
	}))
	private.Config.ErrorLog = quiet
	private.StartTLS()
	defer private.Close()
	t.Setenv("REGISTRY_USERNAME", "puller")
	t.Setenv("REGISTRY_PASSWORD", hostile)

	image, err := random.Image(64, 1)
	must(t, err)
	reference, err := name.ParseReference(plain.Listener.Addr().String() + "/team/app:1")
	must(t, err)
	must(t, remote.Write(reference, image))

	// Nothing listens at the registry that is mirrored.
	const origin = "127.0.0.2:9"
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: private.Certificate().Raw}))
	secure := func(more fields) fields {
		maps.Copy(more, fields{"endpoint": private.URL, "ociNamespaces": []fields{{"registry": origin, "namespace": "team"}}})
		return more
	}
	for _, test := range []struct {
		name         string
		mirror       fields
		image, fault string
	}{
		{"every registry", fields{"endpoint": plain.URL}, origin + "/team/app:1", ""},
		{"by its own name", fields{"endpoint": plain.URL}, reference.String(), ""},
		{"CA and login", secure(fields{"caCertContent": ca, "authenticate": true}), origin + "/app:1", ""},
		{"unverified", secure(fields{"insecureSkipVerify": true, "authenticate": true}), origin + "/app:1", ""},
		{"no CA", secure(fields{"authenticate": true}), origin + "/app:1", "x509"},
		// containerd 1 quotes the status, and 2 explains it.
		{"no login", secure(fields{"caCertContent": ca}), origin + "/app:1", "401|no basic auth credentials"},
	} {
		t.Run(test.name, func(t *testing.T) {
			m := newMachine(t, readCluster(t, fields{"registryMirrorConfiguration": test.mirror}, nil, nil), worker)
			err := pull(t, m, test.image)
			if (err == nil) != (test.fault == "") || !regexp.MustCompile(test.fault).MatchString(fmt.Sprint(err)) {
				t.Errorf("got %v, want the fault %q", err, test.fault)
			}
		})
	}
}

// pull asks containerd for an image as the kubelet does.
func pull(t *testing.T, m *machine, image string) error {
	// A test's own folder is too long for a socket's name.
	dir, err := os.MkdirTemp("", "containerd")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	m.write(containerdConfig, strings.ReplaceAll(`version = 2
root = "DIR/root"
state = "DIR/state"
[grpc]
address = "DIR/socket"
[plugins."io.containerd.internal.v1.opt"]
path = "DIR/opt"
[plugins."io.containerd.nri.v1.nri"]
disable = true
[plugins."io.containerd.grpc.v1.cri".cni]
conf_dir = "DIR/cni"
[plugins."io.containerd.grpc.v1.cri".containerd]
snapshotter = "native"
`, "DIR", dir), 0o644)
	m.mustBoot()
	netnstest.Own(t).Start("containerd", "--config", m.root+containerdConfig)

	connection, err := grpc.NewClient("unix://"+dir+"/socket", grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	defer connection.Close()
	client := criv1.NewImageServiceClient(connection)
	netnstest.Await(t, "containerd", func() bool {
		_, err := client.ListImages(t.Context(), &criv1.ListImagesRequest{})
		return err == nil
	})
	_, err = client.PullImage(t.Context(), &criv1.PullImageRequest{Image: &criv1.ImageSpec{Image: image}})
	return err
}
