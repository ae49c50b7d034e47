package disk

import (
	"bytes"
	"testing"
)

func FuzzLogicalPartitions(f *testing.F) {
	f.Add(mbrWith([3]uint32{0x05, 0, 8}))
	f.Fuzz(func(t *testing.T, content []byte) {
		for _, p := range logicalPartitions(bytes.NewReader(content)) {
			if p.Start <= 0 || p.Size <= 0 {
				t.Errorf("got %+v", p)
			}
		}
	})
}

func FuzzLogicalVolumes(f *testing.F) {
	f.Add(`extent_size = 8192 pv0 { id = "a-b" pe_start = 2048 }
		segment1 { start_extent = 0 extent_count = 5 stripe_count = 1 stripes = [ "pv0", 3 ] }`)
	f.Fuzz(func(t *testing.T, metadata string) {
		if volumes, _ := logicalVolumes("ab", []byte(metadata)); len(volumes) > bytes.Count([]byte(metadata), []byte("segment")) {
			t.Errorf("got %+v", volumes)
		}
	})
}
