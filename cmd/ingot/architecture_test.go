package main

import (
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"
)

const modulePath = "github.com/ingot/ingot/"

// listPackages returns a line from the template for each of the module's packages that match.
func listPackages(t *testing.T, template string, patterns ...string) []string {
	t.Helper()
	list := exec.Command("go", append([]string{"list", "-tags", "e2e", "-f", template}, patterns...)...)
	list.Dir, list.Stderr = "../..", t.Output()
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

// architectureRows returns the row of each folder in the table of packages, counted from the top.
func architectureRows(t *testing.T) map[string]int {
	t.Helper()
	page, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "## Packages")
	rows := map[string]int{}
	for row, cell := range regexp.MustCompile("(?m)^\\| `(.*?)` \\|").FindAllStringSubmatch(table, -1) {
		for folder := range strings.SplitSeq(cell[1], "`, `") {
			if _, err := os.Stat("../../" + folder); err != nil {
				t.Errorf("architecture.md lists %s, which is not there", folder)
			}
			rows[folder] = row + 1
		}
	}
	return rows
}

func TestImportsFollowTheArchitecturePage(t *testing.T) {
	rows := architectureRows(t)
	rowOf := func(folder string) int {
		for rows[folder] == 0 && folder != "." {
			folder = path.Dir(folder)
		}
		return rows[folder]
	}
	for _, line := range listPackages(t, `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		words := strings.Fields(line)
		folder := strings.TrimPrefix(words[0], modulePath)
		if rowOf(folder) == 0 {
			t.Errorf("architecture.md lacks %s", folder)
		}
		for _, imported := range words[1:] {
			if imported, isOurs := strings.CutPrefix(imported, modulePath); isOurs && rowOf(imported) < rowOf(folder) {
				t.Errorf("%s imports %s, which architecture.md has above it", folder, imported)
			}
		}
	}
}

func TestTheProtocolsAndTheAgentLinkNoKubernetesLibrary(t *testing.T) {
	for _, line := range listPackages(t, `{{.ImportPath}} {{join .Deps " "}}`, "./dhcp", "./tftp", "./ipxe", "./cmd/ingot-agent") {
		if library := regexp.MustCompile(`\S*k8s\.io/\S*`).FindString(line); library != "" {
			t.Errorf("%s links %s", strings.Fields(line)[0], library)
		}
	}
}

func TestInternalHasAtMostTwelveFolders(t *testing.T) {
	folders, err := os.ReadDir("../../internal")
	if err != nil || len(folders) > 12 {
		t.Errorf("got %d folders, %v; want at most 12", len(folders), err)
	}
}
