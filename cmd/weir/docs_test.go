package main

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testenv"
)

// The e2e module compiles the snippets that are programs.
func TestSnippets(t *testing.T) {
	for _, s := range testenv.Snippets(t, "../..") {
		var err error
		switch s.Language {
		case "yaml":
			_, err = parseWithoutSecrets(s.Page, []byte(s.Text))
		case "json":
			for values := json.NewDecoder(strings.NewReader(s.Text)); err == nil; {
				err = values.Decode(new(any))
			}
			if err == io.EOF { //nolint:errorlint // Decode returns it bare
				err = nil
			}
		case "sh":
			checkCommands(t, s)
		case "go", "python", "js", "text":
		default:
			t.Errorf("%s: nothing checks a snippet in %q", s.Page, s.Language)
		}
		if err != nil {
			t.Errorf("%s: %v", s.Page, err)
		}
	}
}

var (
	weirLine = regexp.MustCompile(`(?m)^(?:weir|\./weir|go run \./cmd/weir) ([^#>|&\n]*)`)
	makeLine = regexp.MustCompile(`(?m)^make (\w+)`)
	link     = regexp.MustCompile(`\]\(([^):#]*)(?:#([\w-]+))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)`)
)

func checkCommands(t *testing.T, s testenv.Snippet) {
	for _, line := range weirLine.FindAllStringSubmatch(s.Text, -1) {
		root := rootCommand()
		root.InitDefaultCompletionCmd()
		cmd, args, err := root.Find(strings.Fields(line[1]))
		if err == nil {
			err = cmd.ParseFlags(args)
		}
		if err == nil {
			err = cmd.ValidateArgs(cmd.Flags().Args())
		}
		if err != nil {
			t.Errorf("%s: %s: %v", s.Page, line[0], err)
		}
	}
	makefile, _ := os.ReadFile("../../Makefile")
	for _, line := range makeLine.FindAllStringSubmatch(s.Text, -1) {
		if !strings.Contains(string(makefile), "\n"+line[1]+":") {
			t.Errorf("%s: there is no %s", s.Page, line[0])
		}
	}
}

func TestLinks(t *testing.T) {
	for _, page := range testenv.Pages("../..") {
		text, _ := os.ReadFile(page)
		for _, l := range link.FindAllStringSubmatch(string(text), -1) {
			target := page
			if l[1] != "" {
				target = filepath.Join(filepath.Dir(page), l[1])
			}
			_, err := os.Stat(target)
			other, _ := os.ReadFile(target)
			found := l[2] == ""
			for _, h := range heading.FindAllStringSubmatch(string(other), -1) {
				found = found || strings.NewReplacer(" ", "-", "`", "", "'", "", ",", "").Replace(strings.ToLower(h[1])) == l[2]
			}
			if err != nil || !found {
				t.Errorf("%s: the link %s leads nowhere", page, l[0])
			}
		}
	}
}

func TestDeployedConfiguration(t *testing.T) {
	text, _ := os.ReadFile("../../deploy/weir.yaml")
	if _, err := parseWithoutSecrets("weir.yaml", text); err != nil {
		t.Error(err)
	}
}
