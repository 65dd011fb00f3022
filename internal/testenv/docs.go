package testenv

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// Pages returns the paths of the README, the guide for contributors and the manual, given that of the repository.
func Pages(root string) []string {
	pages, _ := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	return append(pages, filepath.Join(root, "README.md"), filepath.Join(root, "CONTRIBUTING.md"))
}

// Snippet is a fenced block of a page.
type Snippet struct{ Page, Language, Text string }

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")

// Snippets returns those of all Pages.
func Snippets(t testing.TB, root string) (snippets []Snippet) {
	for _, page := range Pages(root) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range fenced.FindAllStringSubmatch(string(text), -1) {
			snippets = append(snippets, Snippet{filepath.Base(page), match[1], match[2]})
		}
	}
	return snippets
}
