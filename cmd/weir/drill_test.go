package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
)

func TestTheReportsFormatFollowsItsName(t *testing.T) {
	const table = "The verdict on"
	dir := t.TempDir()
	configPath := filepath.Join(dir, "weir.yaml")
	const file = "providers: {p: {base_url: 'http://localhost/v1'}}\nmodels: {m: {provider: p}}"
	if err := os.WriteFile(configPath, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct{ output, format, wantFile, wantTerminal string }{
		{"", "", "", table},
		{"", "json", "", "{"},
		{"r.html", "", "<!doctype html>", table},
		{"r.JSON", "", "{", table},
		{"r.md", "", "# Weir drill", table},
		{"r.txt", "", table, table},
		{"r.txt", "json", "{", table},
		{"r.html", "table", table, table},
	} {
		args := []string{"--config", configPath, "--only", "flaky", "--duration", "5s", "--format", tt.format}
		path := filepath.Join(dir, tt.output)
		if tt.output != "" {
			args = append(args, "--output", path)
		}
		var terminal strings.Builder
		synctest.Test(t, func(t *testing.T) {
			cmd := drillCommand()
			cmd.SetArgs(args)
			cmd.SetOut(&terminal)
			cmd.SetErr(io.Discard)
			if err := cmd.ExecuteContext(t.Context()); err != nil {
				t.Fatal(err)
			}
		})
		saved, _ := os.ReadFile(path) // With no output it is the folder, and gives nothing.
		if !strings.HasPrefix(string(saved), tt.wantFile) || !strings.HasPrefix(terminal.String(), tt.wantTerminal) {
			t.Errorf("%+v: the file begins %.20q, and the terminal %.20q", tt, saved, terminal.String())
		}
	}
}
