package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/weir/weir"
)

func TestCloudsWithNoKeyGetCredentials(t *testing.T) {
	for provider, wantsCredentials := range map[string]bool{
		`{cloud: bedrock, region: us-east-1}`:                               true,
		`{cloud: vertex, api: gemini, project: my-project, region: global}`: true,
		`{cloud: azure, base_url: "http://a"}`:                              true,
		`{cloud: azure, base_url: "http://a", api_key: k}`:                  false,
		`{cloud: azure, base_url: "http://a", api_key_file: k}`:             false,
		`{base_url: "http://a", api_key_file: k}`:                           false,
	} {
		f, err := Parse("weir.yaml", []byte("providers: {p: "+provider+"}\nmodels: {m: {provider: p}}"), os.LookupEnv)
		if err != nil {
			t.Fatal(err)
		}
		got := f.Engine().Providers["p"]
		if (got.Credentials != nil) != wantsCredentials {
			t.Errorf("%s has the credentials %T", provider, got.Credentials)
		}
		if !reflect.DeepEqual(f.Engine().Providers, map[string]weir.Provider{"p": got}) {
			t.Errorf("%s would lose its tokens in a reload", provider)
		}
		if !f.HoldsKeys() {
			t.Errorf("%s is not guarded as a key is", provider)
		}
	}
}

func TestLoadNeedsAKeyInTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "weir.yaml")
	text := "models: {m: {provider: p}}\nproviders: {p: {base_url: 'http://a', api_key_file: no-such-key}}"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(path); err == nil || !strings.Contains(err.Error(), "providers.p.api_key_file") {
		t.Errorf("error %v", err)
	}
}
