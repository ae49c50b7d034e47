package clusterfile

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// A node's first-boot data is one Secret of at most 1 MiB, which holds these as base64 beside
// all other settings.
const (
	maxExtraBytes = 256 << 10
	maxFiles      = 100
	maxCommands   = 20
	maxPathBytes  = 255
)

var (
	// nodePath keeps to characters that need no escape on their way to the node.
	nodePath  = regexp.MustCompile(`^/[\w.~+@:=, /-]+$`)
	fileMode  = regexp.MustCompile(`^(0o|0)?([0-7]{3,4})$`)
	fileOwner = regexp.MustCompile(`^[a-z0-9_][a-z0-9_.-]{0,31}(:[a-z0-9_][a-z0-9_.-]{0,31})?$`)
)

// File is an extra file on a group's nodes.
type File struct {
	Path    string
	Content []byte `json:"-"`
	// Permissions is four octal digits.
	Permissions string
	// Owner is "user" or "user:group", and empty for root.
	Owner string
}

// extras counts the bytes of one machine config's files and commands.
type extras struct{ bytes int }

func (g *NodeGroup) readExtras(spec object) {
	var e extras
	g.Files = e.files(spec.get("files"))
	g.PreKubeadmCommands = e.commands(spec.get("preKubeadmCommands"))
	g.PostKubeadmCommands = e.commands(spec.get("postKubeadmCommands"))
	g.At.Files = spec.get("files").placeShowing("")
	g.At.PreKubeadmCommands, g.At.PostKubeadmCommands = spec.get("preKubeadmCommands").placeShowing(""), spec.get("postKubeadmCommands").placeShowing("")
}

// add reports the one value that crosses the limit.
func (e *extras) add(n node, size int) bool {
	if e.bytes <= maxExtraBytes && e.bytes+size > maxExtraBytes {
		n.failUnseen(fmt.Sprintf("takes this machine config's files and commands past the limit of %d KiB", maxExtraBytes>>10), "put large files into the node image, or fetch them with a command")
	}
	e.bytes += size
	return e.bytes <= maxExtraBytes
}

func (e *extras) commands(n node) (commands []string) {
	for _, item := range n.itemsUpTo(maxCommands, "put several commands into one item, below - |") {
		switch command := item.requiredText("give a shell command, or delete the item"); {
		case command == "":
		case strings.ContainsRune(command, 0):
			item.failUnseen("has a NUL character, which no shell reads", "delete it")
		case e.add(item, len(command)):
			commands = append(commands, command)
		}
	}
	return commands
}

func (e *extras) files(n node) (files []File) {
	// A misspelt permissions would leave a secret readable.
	n.lenient = false
	var lines []int
next:
	for _, item := range n.itemsUpTo(maxFiles, "deliver an archive, and unpack it with a command") {
		fields := item.object(nil, "path", "content", "localFile", "permissions", "owner")
		pathAt, ownerAt := fields.get("path"), fields.get("owner")
		file := File{Content: e.content(fields), Permissions: fields.get("permissions").permissions(), Owner: ownerAt.text()}
		if file.Owner != "" && !fileOwner.MatchString(file.Owner) {
			ownerAt.fail("is not an owner", "write a user, or a user and a group, as in root:root")
		}
		if pathAt.requiredText("say where on the node the file goes, such as /etc/motd") == "" {
			continue
		}
		if file.Path = pathAt.nodePath(); file.Path == "" {
			continue
		}
		if file.Path == EncryptionPath {
			pathAt.fail("is where Ingot keeps the key of the cluster's Secrets", "choose another path")
			continue
		}
		for i, earlier := range files {
			if a, b := earlier.Path+"/", file.Path+"/"; strings.HasPrefix(a, b) || strings.HasPrefix(b, a) {
				pathAt.fail(fmt.Sprintf("clashes with the file on line %d", lines[i]), "give each file a path of its own")
				continue next
			}
		}
		files, lines = append(files, file), append(lines, pathAt.line)
	}
	return files
}

func (e *extras) content(fields object) []byte {
	inline, local := fields.get("content"), fields.get("localFile")
	switch {
	case inline.yaml != nil && local.yaml != nil:
		local.fail("is given together with content", "keep one of them")
	case local.yaml != nil:
		name := local.requiredText("give a path from the cluster file's folder")
		if name == "" {
			break
		}
		if data, err := local.attachments.file(local.beside(name), max(0, maxExtraBytes-e.bytes)); err != nil {
			local.fail("cannot be read: "+err.Error(), "give a path from the cluster file's folder")
		} else if e.add(local, len(data)) {
			return data
		}
	case inline.yaml == nil:
		inline.fail("is missing", `give the text, "" for an empty file, or the path of a file on this machine as localFile`)
	case inline.yaml.ShortTag() == "!!binary":
		var data string
		if inline.yaml.Decode(&data) != nil {
			inline.failUnseen("is marked !!binary, but is not base64", "paste all that `base64 FILE` prints, or use localFile")
		} else if e.add(inline, len(data)) {
			return []byte(data)
		}
	default:
		if text := inline.verbatim(); e.add(inline, len(text)) {
			return []byte(text)
		}
	}
	return nil
}

// nodePath reads the path of a file on a node.
func (n node) nodePath() string {
	text := n.text()
	if text != "" && (len(text) > maxPathBytes || !nodePath.MatchString(text) || path.Clean(text) != text) {
		n.fail("is not the plain, absolute path of a file", "start with /, end with the file's name, and use up to 255 letters, digits, spaces and _.~+@:=,-/ with no .. or //")
		return ""
	}
	return text
}

func (n node) permissions() string {
	if n.stored != nil && n.yaml != nil && n.yaml.Style == 0 {
		n.fail("is a number, and kubectl turns 0644 into 420", `put it in quotes, as in "0644"`)
		return ""
	}
	match := fileMode.FindStringSubmatch(cmp.Or(n.text(), "0644"))
	if match == nil {
		n.fail("is not a file mode", `give it in octal, such as "0644", or "0755" for a program`)
		return ""
	}
	mode, _ := strconv.ParseUint(match[2], 8, 12) // The pattern admits four octal digits at most.
	return fmt.Sprintf("%04o", mode)
}
