package crashtest

import (
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/yaml"
)

// holds finds a marker as it is, and at any place in a text in base64. A marker
// is the part of its secret that URL encoding leaves alone.
func holds(text, marker string) bool {
	for skip := range 3 {
		rest := marker[skip:]
		if strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3]))) {
			return true
		}
	}
	return strings.Contains(text, marker)
}

// madeSecrets returns those that Ingot and the machines have made up.
func (s *site) madeSecrets() (markers []string) {
	config, err := s.storeConfig()
	s.must(err)
	secrets, err := coreclient.NewForConfigOrDie(config).Secrets(namespace).List(s.Context(), metav1.ListOptions{})
	s.must(err)
	agentsKey, err := os.ReadFile(filepath.Join(s.stateDir, "agents.key"))
	s.must(err)
	keys := []string{string(agentsKey)}
	for _, secret := range secrets.Items {
		if key := secret.Data["tls.key"]; key != nil {
			keys = append(keys, string(key))
		}
	}
	if len(keys) < 5 {
		s.Errorf("found %d keys, want the agents' and the cluster's four", len(keys))
	}
	for _, key := range keys {
		markers = append(markers, strings.Split(key, "\n")[1])
	}
	for _, m := range s.machines {
		markers = append(markers, m.credentials...)
	}
	return append(markers, config.BearerToken)
}

// everythingShown returns, by place, all that a user may pass on or a stranger may fetch.
func (s *site) everythingShown() map[string]string {
	for _, args := range []string{"status", "status -o json", "logs node-0", "logs node-1 -o json", "generate support-bundle -o bundle.tar.gz"} {
		s.start(append(strings.Fields(args), "--state-dir", s.stateDir)...).Exit(0)
	}
	metrics, metricsErr := s.machines[0].Fetch(s.Context(), bootServer+"/metrics")
	log, logErr := os.ReadFile(filepath.Join(s.stateDir, "ingot.log"))
	s.must(errors.Join(metricsErr, logErr))
	places := s.statuses()
	places["/metrics"], places["the log"] = string(metrics), string(log)
	places["the support bundle"] = s.admin.Run("tar", "-xzOf", filepath.Join(s.dir, "bundle.tar.gz"))
	for _, r := range s.runs {
		places["the output of "+strings.Join(r.Cmd.Args[4:6], " ")] += r.Output()
	}
	for _, m := range s.machines {
		places["the boot scripts"] += strings.Join(m.scripts, "\n")
	}
	for place, text := range map[string]string{
		"the log": "DEBUG", "the support bundle": "API_TOKEN=(hidden)", "the boot scripts": "ingot_server=",
		"stored workflows": "API_TOKEN: (hidden)", "stored kubeadmcontrolplanes": "conditions", "the output of logs node-0": "HTTPProxy",
	} {
		if !strings.Contains(places[place], text) {
			s.Errorf("%s lacks %q, so the search proves little:\n%.3000s", place, text, places[place])
		}
	}
	return places
}

// statuses returns the status of every stored object, and Workflows and Events whole.
func (s *site) statuses() map[string]string {
	config, err := s.storeConfig()
	s.must(err)
	lists, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerPreferredResources()
	s.must(err)
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list"}}, lists))
	s.must(err)
	places := map[string]string{}
	show := func(resource schema.GroupVersionResource, part any) {
		text, err := yaml.Marshal(part)
		s.must(err)
		places["stored "+resource.Resource] += string(text)
	}
	for resource := range resources {
		list, err := dynamic.NewForConfigOrDie(config).Resource(resource).List(s.Context(), metav1.ListOptions{})
		s.must(err)
		for _, item := range list.Items {
			if resource.Resource == "workflows" || resource.Resource == "events" {
				show(resource, item.Object)
			} else {
				show(resource, item.Object["status"])
			}
		}
	}
	return places
}

// wantPrivateState does not look into folders, which are closed to others as a whole.
func (s *site) wantPrivateState() {
	entries, err := os.ReadDir(s.stateDir)
	s.must(err)
	for _, entry := range entries {
		info, err := entry.Info()
		s.must(err)
		if info.Mode().Perm()&0o077 != 0 {
			s.Errorf("%s in the state folder has the mode %v", entry.Name(), info.Mode())
		}
	}
}
