package nodesettings

import (
	"fmt"
	"strings"

	"github.com/ingot/ingot/internal/input/clusterfile"
)

// addExtras comes last, so that a user's file takes the place of one of ours. Any of
// them may hold a secret.
func (n *node) addExtras(group clusterfile.NodeGroup) {
	var owners []byte
	for _, file := range group.Files {
		n.writeSecret(file.Path, file.Permissions, file.Content, file.Content)
		if strings.HasPrefix(file.Path, staticPodFolder) {
			n.allowStaticPods()
		}
		if file.Owner != "" {
			// A path has no quote in it. chown clears the set-user-ID bit.
			owners = fmt.Appendf(owners, "chown %s '%s'\nchmod %s '%[2]s'\n", file.Owner, file.Path, file.Permissions)
		}
	}
	if owners != nil {
		// cloud-init writes files before it makes the users who may own them.
		n.before(n.script("file-owners", owners))
	}
	for i, command := range group.PreKubeadmCommands {
		n.before(n.script(fmt.Sprintf("preKubeadmCommands-%d", i+1), []byte(command+"\n")))
	}
	for i, command := range group.PostKubeadmCommands {
		n.after(n.script(fmt.Sprintf("postKubeadmCommands-%d", i+1), []byte(command+"\n")))
	}
}

// script stores a script, and returns a command that runs it and ends the first boot if it fails.
func (n *node) script(name string, text []byte) string {
	path := ownFolder + "/" + name + ".sh"
	n.writeSecret(path, "0600", text, text)
	return fmt.Sprintf("if ! sh -e %s; then echo 'error: %[1]s failed' >&2; sync; exit 1; fi", path)
}
