package generate

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	tinkv1 "github.com/ingot/ingot/api/tinkerbell/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/arch"
	"github.com/ingot/ingot/internal/input"
	"github.com/ingot/ingot/internal/input/clusterfile"
)

const publicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIF4bDEgCSl5M0RL5KdURjVIIZmjJeT+N2WD+FjyJRH+A"

func write(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// readRows moves to an empty folder with an SSH key and h.csv, whose rows start
// with the address, gateway, nameservers and labels given.
func readRows(t *testing.T, rows ...string) []hardware.Machine {
	t.Helper()
	t.Chdir(t.TempDir())
	text := "ip_address,gateway,nameservers,labels,hostname,mac,disk,netmask,arch,bmc_ip,bmc_username,bmc_password\n"
	for i, row := range rows {
		cells := strings.SplitN(row+",", ",", 5)
		text += fmt.Sprintf("%s,n-%d,02:00:00:00:00:%02[2]x,/dev/sda,,%s\n", strings.Join(cells[:4], ","), i, cells[4])
	}
	write(t, "h.csv", text)
	write(t, "id_ed25519.pub", publicKey+" me: at {home}\n")
	machines, findings := hardware.ReadFile("h.csv")
	if len(findings) != 0 {
		t.Fatal(findings)
	}
	return machines
}

func writeCluster(t *testing.T, options ClusterOptions) (text, notes string) {
	t.Helper()
	options.Name, options.KubernetesVersion = "no", "1.34" // A YAML 1.1 reader takes a bare no for false.
	var out strings.Builder
	list, err := ClusterConfig(&out, options)
	if err != nil {
		t.Fatal(err)
	}
	write(t, "c.yaml", out.String())
	return out.String(), strings.Join(list, "\n")
}

func TestClusterConfigNeedsNoEditing(t *testing.T) {
	const lan = "/24,192.0.2.1,192.0.2.1,"
	for name, test := range map[string]struct {
		rows []string
		// want is the chosen line, the endpoint, and the ranges of pods and Services.
		want string
	}{
		"one row":            {[]string{"192.0.2.11" + lan + "type=cp"}, "2 192.0.2.12 192.168.0.0/16 10.96.0.0/12"},
		"control plane last": {[]string{"192.0.2.12" + lan + "type=worker", "192.0.2.11" + lan + "rack=a|role=master"}, "3 192.0.2.13 192.168.0.0/16 10.96.0.0/12"},
		"rarest label":       {[]string{"192.0.2.11" + lan + "a=1|b=true", "192.0.2.12" + lan + "a=1"}, "2 192.0.2.13 192.168.0.0/16 10.96.0.0/12"},
		"no labels":          {[]string{"192.0.2.11" + lan}, "2 192.0.2.12 192.168.0.0/16 10.96.0.0/12"},
		"empty label value":  {[]string{"192.0.2.11" + lan + "a="}, "2 192.0.2.12 192.168.0.0/16 10.96.0.0/12"},
		"top of the subnet":  {[]string{"192.0.2.254" + lan + "a=b"}, "2 192.0.2.253 192.168.0.0/16 10.96.0.0/12"},
		"home network":       {[]string{"192.168.1.11/24,192.168.1.1,10.96.0.2,a=b"}, "2 192.168.1.12 10.244.0.0/16 10.245.0.0/16"},
		"all of ten":         {[]string{"10.0.0.11/8,10.0.0.12,10.0.0.13,a=b"}, "2 10.0.0.14 192.168.0.0/16 172.28.0.0/16"},
		"ARM control plane":  {[]string{"192.0.2.11" + lan + "type=worker", "192.0.2.12" + lan + "type=cp,arm64"}, "3 192.0.2.13 192.168.0.0/16 10.96.0.0/12"},
		"one label for both": {[]string{"192.0.2.11" + lan + "type=cp,arm64", "192.0.2.12" + lan + "type=cp"}, "3 192.0.2.13 192.168.0.0/16 10.96.0.0/12"},
		"ARM machine first":  {[]string{"192.0.2.11" + lan + "id=1,arm64", "192.0.2.12" + lan + "id=2"}, "3 192.0.2.13 192.168.0.0/16 10.96.0.0/12"},
	} {
		t.Run(name, func(t *testing.T) {
			text, notes := writeCluster(t, ClusterOptions{Machines: readRows(t, test.rows...), SSHDir: "."})
			loaded, findings := input.Load("c.yaml", "h.csv", input.Options{Creating: true})
			if len(findings) != 0 {
				t.Fatalf("%s%v", text, findings)
			}
			image := arch.AMD64
			if strings.Contains(notes, "--arch arm64") {
				image = arch.ARM64
			}
			install := input.Install{Group: loaded.Cluster.ControlPlane.NodeGroup, Image: image}
			if findings := loaded.CheckArchs([]input.Install{install}); len(findings) > 0 {
				t.Fatalf("with the image that the notes ask for: %v", findings)
			}
			c, line := loaded.Cluster, input.Candidates(install, loaded.Machines)[0].Line
			if got := fmt.Sprint(line, c.ControlPlane.Endpoint, c.PodCIDR, c.ServiceCIDR); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
			if !strings.Contains(notes, fmt.Sprintf("the machine on line %d ", line)) {
				t.Errorf("line %d would be erased, and the notes say:\n%s", line, notes)
			}
			if diff := cmp.Diff([]clusterfile.User{{Name: "ec2-user", SSHAuthorizedKeys: []string{publicKey}}}, c.ControlPlane.Users); diff != "" {
				t.Errorf("users (-want +got):\n%s", diff)
			}
		})
	}
}

func TestClusterConfigAsksForAnImageThatTheNodeCanRun(t *testing.T) {
	for arch, want := range map[string]string{"x86_64": "node.img.zst`", "aarch64": "node.img.zst --arch arm64`"} {
		text, notes := writeCluster(t, ClusterOptions{Machines: readRows(t, "192.0.2.11/24,192.0.2.1,192.0.2.1,type=cp,"+arch)})
		if !strings.Contains(text, want) || !strings.Contains(notes, want) {
			t.Errorf("%s: want %q in the file and the notes, got\n%s%s", arch, want, text, notes)
		}
	}
}

func TestClusterConfigNamesWhatIsLeftToEdit(t *testing.T) {
	readRows(t, "192.0.2.11/24,192.0.2.1,192.0.2.1,type=cp")
	text, notes := writeCluster(t, ClusterOptions{})
	_, findings := clusterfile.ReadFile("c.yaml")
	for _, f := range findings {
		if len(findings) != 2 || !strings.Contains(notes, f.Field) {
			t.Errorf("%v\nis not one of two findings that the notes foretell:\n%s", f, notes)
		}
	}
	_, users, _ := strings.Cut(text, "  # users:")
	write(t, "c.yaml", strings.NewReplacer(`host: ""`, "host: 192.0.2.9", "Selector: {}", "Selector: {type: cp}",
		"  # users:"+users, strings.NewReplacer("# ", "", "the line in ~/.ssh/id_ed25519.pub", publicKey).Replace("  # users:"+users)).Replace(text))
	if _, after := input.Load("c.yaml", "h.csv", input.Options{Creating: true}); len(after) != 0 || len(findings) == 0 {
		t.Errorf("got %v before the edits, and %v after them", findings, after)
	}
}

func TestTemplateConfigJoinsItsClusterFile(t *testing.T) {
	text, _ := writeCluster(t, ClusterOptions{Machines: readRows(t, "192.0.2.11/24,192.0.2.1,192.0.2.1,type=cp"), SSHDir: "."})
	cluster, _ := clusterfile.ReadFile("c.yaml")
	config := TemplateConfig(cluster)
	if !strings.Contains(config, `EXTRA_ADDRESS: "192.0.2.12"`) || !strings.Contains(config, cluster.ControlPlane.OSImageURL) {
		t.Errorf("the endpoint or the image is missing:\n%s", config)
	}
	write(t, "c.yaml", text+"  templateRef: {name: \"no\"}\n---\n"+config)
	if joined, findings := clusterfile.ReadFile("c.yaml"); len(findings) != 0 || joined.ControlPlane.Template != "no" {
		t.Errorf("got %v", findings)
	}
}

func TestHardwareFile(t *testing.T) {
	machines := readRows(t, `192.0.2.11/24,192.0.2.1,192.0.2.1,on=yes,,192.0.2.201,admin,"a: 1"`, "192.0.2.12/24,192.0.2.1,192.0.2.1,")
	if err := HardwareFile("out/h.yaml", "h.csv", machines); err != nil {
		t.Fatal(err)
	}
	if err := os.Chmod("out/h.yaml", 0o644); err != nil {
		t.Fatal(err)
	}
	if err := HardwareFile("out/h.yaml", "h.csv", machines); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat("out/h.yaml"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v, want a private file", info, err)
	}
	text, _ := os.ReadFile("out/h.yaml")
	documents := strings.Split(string(text), "\n---\n")
	if len(documents) != 4 {
		t.Fatalf("want Hardware, Machine, Secret and Hardware:\n%s", text)
	}
	var object tinkv1.Hardware
	if err := yaml.UnmarshalStrict([]byte(documents[0]), &object); err != nil || !cmp.Equal(&object, machines[0].Hardware()) {
		t.Errorf("%s\nreads back as %+v, %v", documents[0], object, err)
	}
	var secret corev1.Secret
	if err := yaml.UnmarshalStrict([]byte(documents[2]), &secret); err != nil || string(secret.Data["password"]) != "a: 1" {
		t.Errorf("%s\nreads back as %+v, %v", documents[2], secret, err)
	}

	if err := HardwareFile("./h.csv", "h.csv", machines); err == nil {
		t.Error("the list of machines was overwritten")
	}
	reader, writer := io.Pipe()
	_ = reader.Close()
	if err := Hardware(writer, machines); err == nil {
		t.Error("a failed write went unreported")
	}
}
