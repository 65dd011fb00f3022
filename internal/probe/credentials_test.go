package probe

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/credential"
	"github.com/weir/weir/weirtest"
)

func TestAKeyInAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, []byte(key+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	text := fmt.Sprintf("providers: {p: {base_url: 'http://localhost/v1', api_key_file: %q}}\nmodels: {m: {provider: p}}", path)
	if report := run(t, text, weirtest.New(weirtest.Config{Key: key})); report.Err() != nil {
		t.Error(report)
	}
	wantShown(t, run(t, text, weirtest.New(weirtest.Config{Key: "another"})), badKey.finding)

	echo := weirtest.Always(weirtest.Status(400).WithError("refused", "you sent "+key))
	report := run(t, text, weirtest.New(weirtest.Config{Script: echo}))
	wantShown(t, report, "you sent")
	if strings.Contains(report.String(), "hush") {
		t.Error(report)
	}
}

// loggedOut stands in for a cloud's default chain, which would look for a metadata server.
type loggedOut struct{}

func (loggedOut) Cloud() string { return string(weir.Azure) }

func (loggedOut) Fetch(context.Context, string) (*credential.Grant, error) {
	return nil, errors.New("nobody is logged in")
}

func TestACloudWithNoCredentials(t *testing.T) {
	p, err := New(weir.Config{
		Base: weirtest.New(weirtest.Config{}),
		Providers: map[string]weir.Provider{
			"p": {Cloud: weir.Azure, BaseURL: "http://localhost/openai/v1", Credentials: loggedOut{}},
		},
		Models: map[string]weir.Model{"m": {Provider: "p"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	report, err := p.Run(t.Context(), timeout)
	if err != nil {
		t.Fatal(err)
	}
	wantShown(t, report, "FAILED: "+noCredentials.finding, "nobody is logged in")
}

func TestModelsOnClouds(t *testing.T) {
	for _, c := range []struct {
		cloud           weirtest.Cloud
		settings, model string
	}{
		{weirtest.Bedrock, "region: us-east-1", "us.anthropic.claude-sonnet-4-5-20250929-v1:0"},
		{weirtest.Vertex, "region: global, project: acme, api: anthropic", "claude-sonnet-4-5@20250929"},
		{weirtest.Vertex, "region: global, project: acme, api: gemini", "gemini-2.5-flash"},
		{weirtest.Azure, "api: openai", "gpt-4.1"},
	} {
		text := fmt.Sprintf("providers: {p: {cloud: %s, %s, base_url: 'http://localhost', api_key: %s}}\n"+
			"models: {m: {provider: p, name: %q}}", c.cloud, c.settings, key, c.model)
		for want, sim := range map[string]weirtest.Config{
			"":                {Key: key},
			badKey.finding:    {Key: "another"},
			noModel.finding:   {Models: []string{"another"}},
			throttled.finding: {Script: weirtest.Always(weirtest.Status(429))},
		} {
			sim.Cloud = c.cloud
			sim.Strict = true
			if report := run(t, text, weirtest.New(sim)); report[0].Finding != want || report[0].State == Skipped {
				t.Errorf("%s on %s: want %q:\n%s", c.model, c.cloud, want, report)
			}
		}
	}
}
