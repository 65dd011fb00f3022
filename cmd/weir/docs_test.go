package main

import (
	"encoding/json"
	"errors"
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
			err = checkJSON(s.Text)
		case "sh":
			checkCommands(t, s)
		case "go", "python", "js", "text":
			// These are programs, or need no check.
		default:
			t.Errorf("%s: nothing checks a snippet in %q", s.Page, s.Language)
		}
		if err != nil {
			t.Errorf("%s: %v", s.Page, err)
		}
	}
}

// checkJSON accepts any number of JSON values, one after another.
func checkJSON(text string) error {
	values := json.NewDecoder(strings.NewReader(text))
	for {
		err := values.Decode(new(any))
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

var (
	weirLine = regexp.MustCompile(`(?m)^(?:weir|\./weir|go run \./cmd/weir) ([^#>|&\n]*)`)
	argument = regexp.MustCompile(`'[^']*'|\S+`)
	makeLine = regexp.MustCompile(`(?m)^make (\w+)`)
	link     = regexp.MustCompile(`\]\(([^):#]*)(?:#([\w-]+))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)`)
)

// checkCommands checks each line of a shell snippet that runs weir or make.
func checkCommands(t *testing.T, s testenv.Snippet) {
	joined := strings.ReplaceAll(s.Text, "\\\n", "")
	for _, line := range weirLine.FindAllStringSubmatch(joined, -1) {
		if err := checkArguments(argument.FindAllString(line[1], -1)); err != nil {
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

// checkArguments parses the arguments of weir, and runs nothing.
func checkArguments(args []string) error {
	root := rootCommand()
	root.InitDefaultCompletionCmd()
	cmd, rest, err := root.Find(args)
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}

func TestLinks(t *testing.T) {
	for _, page := range testenv.Pages("../..") {
		text, _ := os.ReadFile(page)
		for _, match := range link.FindAllStringSubmatch(string(text), -1) {
			path, anchor := match[1], match[2]
			target := page
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			_, err := os.Stat(target)
			missingAnchor := anchor != "" && !hasAnchor(target, anchor)
			if err != nil || missingAnchor {
				t.Errorf("%s: the link %s leads nowhere", page, match[0])
			}
		}
	}
}

// hasAnchor reports whether a page has a heading to which GitHub would give the anchor.
func hasAnchor(page, anchor string) bool {
	toAnchor := strings.NewReplacer(" ", "-", "`", "", "'", "", ",", "")
	text, _ := os.ReadFile(page)
	for _, match := range heading.FindAllStringSubmatch(string(text), -1) {
		if toAnchor.Replace(strings.ToLower(match[1])) == anchor {
			return true
		}
	}
	return false
}

func TestDeployedConfiguration(t *testing.T) {
	text, _ := os.ReadFile("../../deploy/weir.yaml")
	if _, err := parseWithoutSecrets("weir.yaml", text); err != nil {
		t.Error(err)
	}
}
