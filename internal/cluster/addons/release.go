package addons

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"

	"github.com/ingot/ingot/internal/input/clusterfile"
)

const (
	// podPatience is for hooks and for `wait`. The workers may have yet to be installed.
	podPatience = 30 * time.Minute
	keptHistory = 10
)

// The user's own helm then finds no field of a release in other hands.
func init() { kube.ManagedFieldsManager = "helm" }

// release is a chart with its name and values.
type release struct {
	clusterfile.AddOn
	// defaults lie below the user's values.
	defaults values
	version  string
	// files are kept in place of the chart, which Helm changes as it installs it.
	files []*archive.BufferedFile
}

func (s sources) release(ctx context.Context, wanted clusterfile.AddOn) (*release, error) {
	files, err := s.files(ctx, wanted.Chart)
	if err != nil {
		return nil, err
	}
	chart, err := loader.LoadFiles(files)
	if err != nil {
		return nil, err
	}
	if chart.Metadata.Type == "library" {
		return nil, errors.New("it is a library chart, which installs nothing")
	}
	for _, needed := range chart.Metadata.Dependencies {
		if !slices.ContainsFunc(chart.Dependencies(), func(c *chartv2.Chart) bool { return c.Name() == needed.Name }) {
			return nil, fmt.Errorf("its charts folder lacks %s, which `helm dependency build` fetches", needed.Name)
		}
	}
	return &release{AddOn: wanted, version: chart.Metadata.Version, files: files}, nil
}

func (r *release) String() string { return fmt.Sprintf("the chart %s %s", r.Name, r.version) }

func (r *release) values() values {
	merged := loader.MergeMaps(nil, r.defaults)
	for _, layer := range r.Values {
		merged = loader.MergeMaps(merged, layer)
	}
	return merged
}

// description is stored with a release, and tells a later run that nothing has changed.
func (r *release) description() (string, error) {
	hash := sha256.New()
	err := json.NewEncoder(hash).Encode([]any{r.files, r.values()})
	return fmt.Sprintf("Applied by Ingot, digest %x", hash.Sum(nil)[:16]), err
}

func (r *release) apply(ctx context.Context, t *target) error {
	if err := r.installOrUpgrade(ctx, t); err != nil {
		return redacted{err, r.Values}
	}
	return nil
}

func (r *release) installOrUpgrade(ctx context.Context, t *target) error {
	// Helm's log quotes errors, and those quote values.
	helm := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	if err := helm.Init(t.in(r.Namespace), r.Namespace, "secret"); err != nil {
		return err
	}
	description, err := r.description()
	if err != nil {
		return err
	}
	last, installed, err := r.settleHistory(helm)
	if err != nil || last.Status == common.StatusDeployed && last.Description == description {
		return err
	}
	chart, err := loader.LoadFiles(r.files)
	if err != nil {
		return err
	}
	strategy, waitOptions := kube.HookOnlyStrategy, []kube.WaitOption{kube.WithWaitContext(ctx)}
	if r.Wait {
		strategy = kube.StatusWatcherStrategy
	}
	// The API server checks each object as it is applied, so its large schema is not fetched.
	if installed {
		upgrade := action.NewUpgrade(helm)
		upgrade.Namespace, upgrade.Description, upgrade.MaxHistory = r.Namespace, description, keptHistory
		upgrade.WaitStrategy, upgrade.WaitOptions, upgrade.Timeout = strategy, waitOptions, podPatience
		upgrade.ServerSideApply, upgrade.ResetValues, upgrade.ForceConflicts, upgrade.DisableOpenAPIValidation = "true", true, true, true
		_, err = upgrade.RunWithContext(ctx, r.Name, chart, r.values())
		return err
	}
	if err := t.ensureNamespace(ctx, r.Namespace); err != nil {
		return err
	}
	install := action.NewInstall(helm)
	install.ReleaseName, install.Namespace, install.Description = r.Name, r.Namespace, description
	install.WaitStrategy, install.WaitOptions, install.Timeout = strategy, waitOptions, podPatience
	install.Replace, install.ForceConflicts, install.DisableOpenAPIValidation = true, true, true
	_, err = install.RunWithContext(ctx, chart, r.values())
	return err
}

// settleHistory marks as failed what a killed run left under way, which would bar every
// later one. installed is false until an install has succeeded, so that its hooks run again.
func (r *release) settleHistory(helm *action.Configuration) (last releasev1.Info, installed bool, err error) {
	stored, err := helm.Releases.History(r.Name)
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return last, false, err
	}
	var history []*releasev1.Release
	for _, item := range stored {
		if revision, ok := item.(*releasev1.Release); ok {
			history = append(history, revision)
		}
	}
	slices.SortFunc(history, func(a, b *releasev1.Release) int { return cmp.Compare(a.Version, b.Version) })
	for _, revision := range history {
		switch status := revision.Info.Status; {
		case status.IsPending() || status == common.StatusUninstalling:
			revision.SetStatus(common.StatusFailed, "Cut short")
			if err := helm.Releases.Update(revision); err != nil {
				return last, false, err
			}
		case status == common.StatusDeployed || status == common.StatusSuperseded:
			installed = true
		case status == common.StatusUninstalled:
			installed = false
		}
		last = *revision.Info
	}
	return last, installed, nil
}
