package layer

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

// NoteImage adds a container image, by its complete name, to those that Holds finds.
func (m *Manifest) NoteImage(name string) {
	m.ImageNameDigests = append(m.ImageNameDigests, digestOfName(name))
}

// Holds tells whether the layer was built with a container image of that complete name preloaded.
func (m Manifest) Holds(name string) bool {
	return slices.Contains(m.ImageNameDigests, digestOfName(name))
}

func digestOfName(name string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(name))) }
