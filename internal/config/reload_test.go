package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAMissingKeyFileIsOnlyAWarningOnReload(t *testing.T) {
	path := filepath.Join(t.TempDir(), "weir.yaml")
	const settings = "providers: {p: {base_url: 'http://127.0.0.1/v1', api_key_file: %q}}\nmodels: {m: {provider: p}}"
	if err := os.WriteFile(path, fmt.Appendf(nil, settings, path+".key"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(path); err == nil || !strings.Contains(err.Error(), "api_key_file") {
		t.Errorf("at the start: error = %v", err)
	}
	f, err := Reload(path)
	if got := f.KeyFileWarnings(); err != nil || len(got) != 1 || !strings.HasPrefix(got[0], "providers.p.api_key_file: ") {
		t.Errorf("on reload: error = %v, warnings = %q", err, got)
	}
}
