package osimage

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	"go.etcd.io/bbolt"

	"github.com/ingot/ingot/internal/image/layer"
)

const (
	containerdDatabase = "/var/lib/containerd/io.containerd.metadata.v1.bolt/meta.db"
	maxDatabaseSize    = 32 << 20
	maxImages          = 4096
	kubeadmRepository  = "registry.k8s.io"
)

// containerImages returns the names of the images that containerd holds for Kubernetes.
func (r packedRoot) containerImages() ([]string, error) {
	content, err := r.cache.ReadSparse(r.packed, containerdDatabase, maxDatabaseSize)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp("", "ingot-containerd-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return imagesInDatabase(file.Name())
}

func imagesInDatabase(path string) (names []string, err error) {
	// The library trusts the file that it maps, and ours comes from a user.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("containerd's database is damaged: %v", p)
		}
	}()
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer db.Close()
	err = db.View(func(tx *bbolt.Tx) error {
		bucket := tx.Cursor().Bucket()
		for _, name := range []string{"v1", "k8s.io", "images"} {
			if bucket = bucket.Bucket([]byte(name)); bucket == nil {
				return nil
			}
		}
		return bucket.ForEachBucket(func(name []byte) error {
			if names = append(names, string(name)); len(names) > maxImages {
				return fmt.Errorf("containerd holds more than %d images", maxImages)
			}
			return nil
		})
	})
	return names, err
}

// taggedImage admits nothing that would need quoting in kubeadm's configuration.
var taggedImage = regexp.MustCompile(`^([a-z0-9][a-z0-9./:_-]{0,200})/([a-z-]+):(\w[\w.-]{0,127})$`)

type reference struct{ repository, tag string }

// usePreloaded points the manifest at the control plane among these images. It
// changes nothing and returns false unless they hold one whole control plane of
// the manifest's version, and no second one.
func usePreloaded(manifest *layer.Manifest, names []string) bool {
	byProgram := map[string][]reference{}
	for _, name := range names {
		if match := taggedImage.FindStringSubmatch(name); match != nil {
			byProgram[match[2]] = append(byProgram[match[2]], reference{match[1], match[3]})
		}
	}
	for program, found := range byProgram {
		byProgram[program] = withoutMovingTags(found)
	}
	servers := slices.DeleteFunc(byProgram["kube-apiserver"], func(r reference) bool {
		version, _, _ := strings.Cut(r.tag, "-")
		return version != manifest.KubernetesVersion
	})
	if len(servers) != 1 {
		return false
	}
	server := servers[0]
	for _, program := range []string{"kube-controller-manager", "kube-scheduler", "kube-proxy"} {
		if !slices.Contains(byProgram[program], server) {
			return false
		}
	}
	etcd, etcdFound := oneImage(byProgram["etcd"])
	coreDNS, coreDNSFound := oneImage(byProgram["coredns"])
	if !etcdFound || !coreDNSFound {
		return false
	}
	manifest.EtcdImageTag, manifest.CoreDNSImageTag = etcd.tag, coreDNS.tag
	found := layer.Preloaded{Repository: server.repository, Version: server.tag, EtcdRepository: etcd.repository, CoreDNSRepository: coreDNS.repository}
	usual := layer.Preloaded{Repository: kubeadmRepository, Version: manifest.KubernetesVersion, EtcdRepository: kubeadmRepository, CoreDNSRepository: kubeadmRepository + "/coredns"}
	if found != usual {
		manifest.Preloaded = found
	}
	return true
}

// withoutMovingTags drops each tag such as v1.34.2-eks-1-34-latest that stands beside its release's own, v1.34.2-eks-1-34-7.
func withoutMovingTags(found []reference) []reference {
	return slices.DeleteFunc(slices.Clone(found), func(r reference) bool {
		stem, moves := strings.CutSuffix(r.tag, "-latest")
		return moves && slices.ContainsFunc(found, func(other reference) bool {
			return other.tag != r.tag && strings.HasPrefix(other.tag, stem+"-")
		})
	})
}

// oneImage accepts one tag, under however many repositories.
func oneImage(found []reference) (reference, bool) {
	if len(found) == 0 || slices.ContainsFunc(found, func(r reference) bool { return r.tag != found[0].tag }) {
		return reference{}, false
	}
	return found[0], true
}
