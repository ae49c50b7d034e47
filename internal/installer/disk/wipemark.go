package disk

import (
	"bytes"
	"strings"
)

const wipeMarkPrefix = "Ingot is wiping this disk for: "

// WipeMark returns the text that starts a disk while it is being wiped for owner.
func WipeMark(owner string) []byte { return []byte(wipeMarkPrefix + owner) }

// IsBeingWiped tells whether a wipe for owner has begun on the disk at path, and not ended.
func IsBeingWiped(path, owner string) bool {
	head, _ := readHead(path) // What cannot be read shows no mark.
	mark, _, _ := bytes.Cut(head, []byte{0})
	found, isMark := strings.CutPrefix(string(mark), wipeMarkPrefix)
	return isMark && found == owner
}
