package clusterfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

const fileWithSecrets = `apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: Cluster
metadata: {name: edge}
spec:
  kubernetesVersion: "1.34"
  datacenterRef: {name: edge}
  clusterNetwork: {pods: {cidrBlocks: [10.244.0.0/16]}, services: {cidrBlocks: [10.96.0.0/12]}}
  controlPlaneConfiguration:
    count: 1
    endpoint: {host: 192.0.2.180}
    machineGroupRef: {name: cp}
    taints: [{key: dedicated, effect: NoSchedule}]
  workerNodeGroupConfigurations: [{name: md-0, count: 0, machineGroupRef: {name: cp}}]
  registryMirrorConfiguration: {endpoint: 192.0.2.6, authenticate: true}
  addOns:
    install:
    - name: shop
      chart: oci://192.0.2.6/shop
      version: 1.0.0
      values:
        replicas: 2
        password: 7770001
        secrets: {db: hunter-2}
        env: [{name: DB_PASSWORD, value: hunter-3}, {name: COLOUR, value: green}]
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellDatacenterConfig
metadata: {name: edge}
spec: {tinkerbellIP: 192.0.2.190}
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata: {name: cp}
spec:
  hardwareSelector: {type: cp}
  osImageURL: http://me:hunter-4@192.0.2.5/cp.img
  files: [{path: /etc/a, content: hunter-5, permissions: 0640}, {path: /etc/b, localFile: b}]
`

// throughTheStore returns a file as it was read, and its documents and attachments as a store gives them back.
func throughTheStore(t *testing.T) (file *Cluster, stored string, documents []Document, attachments *Attachments) {
	t.Setenv("REGISTRY_USERNAME", "me")
	t.Setenv("REGISTRY_PASSWORD", "hunter-1")
	dir := t.TempDir()
	for name, text := range map[string]string{"cluster.yaml": fileWithSecrets, "b": "hunter-6"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	file, findings := ReadFile(filepath.Join(dir, "cluster.yaml"))
	if findings.HasErrors() {
		t.Fatal(findings)
	}
	original, documentsErr := file.Documents()
	text, marshalErr := json.Marshal(original)
	packed, packErr := file.Attachments.Pack()
	attachments = &Attachments{}
	err := errors.Join(documentsErr, marshalErr, packErr, utiljson.Unmarshal(text, &documents), attachments.Unpack(packed), os.RemoveAll(dir))
	if err != nil {
		t.Fatal(err)
	}
	return file, string(text), documents, attachments
}

func TestAStoredClusterIsItsFileWithTheSecretsApart(t *testing.T) {
	file, stored, documents, attachments := throughTheStore(t)
	if strings.Contains(stored, "hunter") || strings.Contains(stored, "7770001") {
		t.Errorf("a secret is in the stored kinds: %s", stored)
	}
	for _, plain := range []string{`"dedicated"`, `"green"`, `"replicas":2`} {
		if !strings.Contains(stored, plain) {
			t.Errorf("%s is no secret, and is missing from %s", plain, stored)
		}
	}
	again, findings := ReadStored(documents, attachments)
	if findings.HasErrors() {
		t.Fatal(findings)
	}
	essence := func(c *Cluster) string {
		g := c.ControlPlane
		text, err := json.Marshal([]any{c.AddOns.Install[0].Values, c.RegistryMirror.Password, g.OSImageURL, g.Files, g.Taints})
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	if essence(again) != essence(file) {
		t.Errorf("got  %s\nwant %s", essence(again), essence(file))
	}
}

func TestAStoredClusterGetsNoLoginOfTheServers(t *testing.T) {
	_, _, documents, _ := throughTheStore(t)
	again, findings := ReadStored(documents, &Attachments{})
	if again.RegistryMirror.Password != "" || !strings.Contains(fmt.Sprint(findings), "--show-secrets") {
		t.Errorf("got the password %q and %v", again.RegistryMirror.Password, findings)
	}
}
