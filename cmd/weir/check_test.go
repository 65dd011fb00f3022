package main

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/weirtest"
)

func TestCheckProbe(t *testing.T) {
	server := httptest.NewServer(weirtest.New(weirtest.Config{Key: "sk-hush-hush", Models: []string{"real"}}))
	defer server.Close()
	dir := t.TempDir()
	path := filepath.Join(dir, "weir.yaml")
	for _, c := range []struct{ model, flag, shown, err string }{
		{"real", "--probe", "may be billed.\nMODEL", "<nil>"},
		{"typo", "--probe", "FAILED: no such model", "the probe failed for 1 of 1 models"},
		{"real", "--probe-timeout=1s", "", "--probe-timeout needs --probe"},
	} {
		text := fmt.Sprintf("data_dir: %s/data\nproviders: {p: {base_url: %s/v1, api_key: sk-hush-hush}}\n"+
			"models: {%s: {provider: p}}\nclients: {a: {key: a, budget: {usd: 1, per: day}}}", dir, server.URL, c.model)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		root := rootCommand()
		root.SetOut(&out)
		root.SetErr(&out)
		root.SetArgs([]string{"check", c.flag, path})
		if err := root.ExecuteContext(t.Context()); fmt.Sprint(err) != c.err || !strings.Contains(out.String(), c.shown) {
			t.Errorf("%v: %v\n%s", c, err, &out)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the probe has left files: %v", entries)
	}
}
