package examples

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/config"
)

// noCredit is a network on which every server refuses for good. It keeps the URLs that were asked for.
type noCredit struct{ urls []string }

func (n *noCredit) RoundTrip(r *http.Request) (*http.Response, error) {
	n.urls = append(n.urls, r.URL.String())
	r.Body.Close()
	return &http.Response{StatusCode: http.StatusPaymentRequired, Header: http.Header{}, Body: http.NoBody}, nil
}

func TestThreeClouds(t *testing.T) {
	const file = "three-clouds.yaml"
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	settings, err := config.Parse(file, text, lookupEnv)
	if err != nil {
		t.Fatal(err)
	}
	// With a key, no provider looks for its cloud's credentials.
	for name, p := range settings.Providers {
		p.APIKey = apiKey
		p.Credentials = nil
		settings.Providers[name] = p
	}
	network := new(noCredit)
	settings.Base = network
	engine, err := weir.New(settings.Config)
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()

	const prompt = `{"model":"claude","max_tokens":9,"messages":[{"role":"user","content":"Hi"}]}`
	req, _ := http.NewRequest(http.MethodPost, "/v1/messages", strings.NewReader(prompt))
	resp, err := engine.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	want := []string{
		"https://api.anthropic.com/v1/messages",
		"https://bedrock-runtime.us-east-1.amazonaws.com/model/us.anthropic.claude-sonnet-4-5-20250929-v1%3A0/invoke",
		"https://aiplatform.googleapis.com/v1/projects/my-project/locations/global/publishers/anthropic/models/claude-sonnet-4-5@20250929:rawPredict",
		"https://my-resource.services.ai.azure.com/anthropic/v1/messages",
	}
	if !slices.Equal(network.urls, want) {
		t.Errorf("tried %q", network.urls)
	}
}
