package main

import (
	"bytes"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func TestImageCommandsReadThroughAMirror(t *testing.T) {
	disk := append(make([]byte, 512), bytes.Repeat([]byte("data"), 128)...)
	disk[450], disk[454], disk[458], disk[510], disk[511] = 0x83, 1, 1, 0x55, 0xaa
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	host := server.Listener.Addr().String()
	pushed, err := mutate.AppendLayers(empty.Image, static.NewLayer(disk, types.OCIUncompressedLayer))
	tag, tagErr := name.NewTag(host + "/copy/os:v1")
	if err := errors.Join(err, tagErr); err != nil {
		t.Fatal(err)
	}
	if err := remote.Write(tag, pushed); err != nil {
		t.Fatal(err)
	}

	// The server has the image only under the mirror's path.
	source, mirror := "oci://"+host+"/os:v1", "--registry-mirror="+host+"="+server.URL+"/copy"
	dest, packed := filepath.Join(t.TempDir(), "disk"), filepath.Join(t.TempDir(), "packed")
	for _, step := range []struct {
		args   []string
		status int
		says   string
	}{
		{[]string{"write", source, dest}, exitFailed, "not found"},
		{[]string{"write", source, dest, "--registry-mirror", host}, exitUsage, "REGISTRY=URL"},
		{[]string{"pack", source, "-o", packed, mirror}, 0, "Packed a disk image of 1.0 KiB"},
		{[]string{"write", source, dest, mirror}, 0, "Wrote " + source},
	} {
		if status, stdout, stderr := ingot(t, append([]string{"image"}, step.args...)...); status != step.status || !strings.Contains(stdout+stderr, step.says) {
			t.Errorf("%v: got status %d and %q; want %d and %q", step.args, status, stdout+stderr, step.status, step.says)
		}
	}
	if got, err := os.ReadFile(dest); err != nil || !bytes.Equal(got, disk) {
		t.Errorf("the disk is not the image: %v", err)
	}
}
