package consenttest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheAnnouncedDiskIsTheOneErased(t *testing.T) {
	s := newSite(t, 1)
	s.createCluster(0)
	s.delete("--yes").Exit(0)
	s.wantErased()

	s.machines[0].addDrive()
	s.create("--yes").AwaitText("/dev/sda").Await("an install", s.ledger.hasErased)
	s.wantErased("installed box0-b")
}

const templateForSDA = `---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellTemplateConfig
metadata: {name: own}
spec:
  template:
    name: own
    version: "0.1"
    global_timeout: 3600
    tasks:
    - name: install
      worker: "{{.device_1}}"
      actions:
      - {name: write, image: image2disk, environment: {IMG_URL: "http://os.example/os.raw.gz", DEST_DISK: /dev/sda}}
      - {name: seed, image: nocloud-seed}
      - {name: restart, image: reboot}
`

func TestATemplateMayNotEraseAnotherDiskThanTheRows(t *testing.T) {
	s := newSite(t, 1)
	file, err := os.ReadFile(filepath.Join(s.dir, "cluster.yaml"))
	s.must(err)
	const reference = "templateRef: {kind: TinkerbellTemplateConfig, name: own}"
	s.write("cluster.yaml", strings.Replace(string(file), "osImageURL: cp.img", reference, 1)+templateForSDA)
	validate := []string{"validate", "-f", "cluster.yaml", "-z", "hardware.csv"}
	s.ingot(validate...).Exit(0)

	s.machines[0].listedDisk = "/dev/sdb"
	s.writeRows(s.machines...)
	s.wantRefusal(s.ingot(validate...), "/dev/sda", "/dev/sdb")
}
