package inplace

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/ingot/ingot/internal/base/shell"
	"github.com/ingot/ingot/internal/cluster/certificates"
	"github.com/ingot/ingot/internal/cluster/nodesettings"
	"github.com/ingot/ingot/internal/cluster/render"
	"github.com/ingot/ingot/internal/installer/nodeprogram"
)

//go:embed *.sh
var scripts embed.FS

// leastPatience is kubeadm's own, in seconds, for one program of the control plane.
const leastPatience = 300

// job has the content of each file in the folder from which change.sh works.
type job map[string][]byte

// job takes the ClusterConfiguration that the cluster has now. It is empty for a worker.
func (c Change) job(configuration string) (job, error) {
	if nodesettings.EncryptsSecrets(c.Former) != nodesettings.EncryptsSecrets(c.Wanted) {
		return nil, errors.New("the encryption of Secrets cannot be changed on a running node")
	}
	j := job{"id": []byte(c.ID), "control-plane.sh": []byte(certificates.ControlPlaneScript)}
	entries, err := scripts.ReadDir(".")
	for _, entry := range entries {
		content, readErr := scripts.ReadFile(entry.Name())
		j[entry.Name()], err = content, errors.Join(err, readErr)
	}
	if c.NodeProgram != "" {
		program, readErr := os.ReadFile(c.NodeProgram)
		j[nodeprogram.Name], err = program, errors.Join(err, readErr)
	}
	files, filesErr := nodesettings.FilesOf(c.Wanted, c.Secrets, c.Node.Name, c.Node.Address)
	isFirst, kubeadmErr := c.addKubeadmFiles(j, configuration)
	if err := errors.Join(err, filesErr, kubeadmErr); err != nil {
		return nil, err
	}
	var paths, modes, formerPaths []string
	for i, file := range files {
		j["files/"+strconv.Itoa(i)] = file.Content
		paths, modes = append(paths, file.Path), append(modes, file.Permissions)
	}
	for _, file := range nodesettings.ChangeableFiles(c.Former) {
		formerPaths = append(formerPaths, nodesettings.Unquote(file.Path))
	}
	j.addUsers("users/", c.Wanted.Users)
	j.addUsers("former-users/", c.Former.Users)

	sharedEndpoint, _ := c.SharedEndpoint.MarshalText() // It is empty for none, and never fails.
	role := "worker"
	if c.Node.IsControlPlane {
		role = "control-plane"
	}
	for name, values := range map[string][]string{"paths": paths, "modes": modes, "former_paths": formerPaths} {
		j.set(name, "("+strings.Join(each(values, shell.Word), " ")+")")
	}
	for name, value := range map[string]string{
		"role": role, "address": c.Node.Address.String(), "patience": strconv.Itoa(c.patience()),
		"version": c.Layer.Manifest.KubernetesVersion, "is_first": strconv.FormatBool(isFirst), "dns_image": c.ownDNSImage(),
		"writes_kube_vip": strconv.FormatBool(nodesettings.HasOwnKubeVIP(c.Wanted) || c.SharedEndpoint.IsValid()),
		"shared_endpoint": string(sharedEndpoint), "updates_os": strconv.FormatBool(c.UpdatesOS),
		"renews":       strconv.FormatBool(c.RenewsCertificates),
		"time_servers": timeServers(c.Wanted), "former_time_servers": timeServers(c.Former),
		"name_servers": strings.Join(c.NameServers, " "), "former_name_servers": strings.Join(c.FormerNameServers, " "),
		"api_server": render.Digest(c.Wanted.ClusterConfiguration.APIServer), "former_api_server": render.Digest(c.Former.ClusterConfiguration.APIServer),
	} {
		j.set(name, shell.Word(value))
	}
	return j, nil
}

func (j job) set(name, quoted string) {
	j["plan.sh"] = fmt.Appendf(j["plan.sh"], "%s=%s\n", name, quoted)
}

func (j job) addUsers(folder string, users []bootstrapv1.User) {
	for _, user := range users {
		var keys []byte
		for _, key := range user.SSHAuthorizedKeys {
			keys = fmt.Appendln(keys, nodesettings.Unquote(key))
		}
		j[folder+nodesettings.Unquote(user.Name)] = keys
	}
}

func timeServers(spec bootstrapv1.KubeadmConfigSpec) string {
	return strings.Join(each(spec.NTP.Servers, nodesettings.Unquote), " ")
}

func each(texts []string, change func(string) string) (changed []string) {
	for _, text := range texts {
		changed = append(changed, change(text))
	}
	return changed
}

func (c Change) patience() int {
	return max(leastPatience, int(ptr.Deref(c.Wanted.JoinConfiguration.Timeouts.ControlPlaneComponentHealthCheckSeconds, 0)))
}

// pack returns a tar.gz archive, whose checksum tells the node that all has arrived.
func (j job) pack() ([]byte, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for _, name := range slices.Sorted(maps.Keys(j)) {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(j[name]))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(j[name]); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressor.Close())
	return packed.Bytes(), err
}
