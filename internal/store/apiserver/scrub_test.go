package apiserver_test

import (
	"encoding/base64"
	"os/exec"
	"strings"
	"testing"

	"github.com/ingot/ingot/internal/store/apiserver"
)

func TestAScrubLeavesNoTraceOfADeletedSecret(t *testing.T) {
	const marker = "the key of a deleted cluster"
	dir := t.TempDir()
	traces := func() string {
		files, _ := exec.Command("grep", "-rlF", "-e", marker, "-e", base64.RawStdEncoding.EncodeToString([]byte(marker[:27])), dir).Output()
		return string(files)
	}
	server := start(t, apiserver.Options{Dir: dir, CRDs: widgetCRDs(t)})
	c := connect(t, server.RESTConfig())
	deleted, kept, keptWidget := secret("deleted"), secret("kept"), create(t, c, widget("kept"))
	deleted.StringData, kept.StringData = map[string]string{"key": marker}, map[string]string{"key": strings.Repeat("k", 900<<10)}
	create(t, c, kept)
	must(t, c.Delete(t.Context(), create(t, c, deleted)))
	if traces() == "" {
		t.Fatal("the search does not find the secret even before the scrub")
	}
	must(t, apiserver.RequestScrub(dir))
	must(t, server.Close())
	if files := traces(); files != "" {
		t.Errorf("the secret is still in:\n%s", files)
	}

	c = connect(t, start(t, apiserver.Options{Dir: dir, CRDs: widgetCRDs(t)}).RESTConfig())
	again, uid := secret("kept"), keptWidget.GetUID()
	must(t, reread(t, c, again))
	must(t, reread(t, c, keptWidget))
	if len(again.Data["key"]) != 900<<10 || keptWidget.GetUID() != uid {
		t.Errorf("got a key of %d bytes and the UID %s, want %d and %s", len(again.Data["key"]), keptWidget.GetUID(), 900<<10, uid)
	}
	must(t, c.Update(t.Context(), again))
}
