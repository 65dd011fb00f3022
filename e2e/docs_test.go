package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/weirtest"
)

const preamble = `package snippets
import (
	"context"
	"log"
	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
	"google.golang.org/genai"
)
var ctx context.Context
`

func TestGoSnippetsCompile(t *testing.T) {
	t.Parallel()
	source := []byte(preamble)
	for _, s := range testenv.Snippets(t, "..") {
		if s.Language == "go" {
			source = fmt.Appendf(source, "func _() {\n//line %s:1\n%s}\n", s.Page, s.Text)
		}
	}
	// A snippet leaves what it makes for the reader to use. This one's error shows that the compiler got as far.
	dir := t.TempDir()
	write(t, dir, "snippets.go", "%sfunc _() { var unused int }\n", source)
	out, _ := exec.Command("go", "build", "-gcflags=-e", filepath.Join(dir, "snippets.go")).CombinedOutput()
	if rest := regexp.MustCompile(`(?m)^(#.*|.*declared and not used.*)\n`).ReplaceAll(out, nil); len(rest) > 0 || !strings.Contains(string(out), "not used: unused") {
		t.Errorf("%s", out)
	}
}

func TestScriptSnippetsRun(t *testing.T) {
	t.Parallel()
	_, url := provide(t, weirtest.Config{})
	gateway := start(t, t.TempDir(), "serve", "--upstream", url, "--listen", "127.0.0.1:0").listening(t)
	for _, s := range testenv.Snippets(t, "..") {
		if r, ok := runtimes[s.Language]; ok {
			t.Run(s.Page+"/"+s.Language, func(t *testing.T) {
				r.need(t)
				cmd := r.command(append(r.inline, strings.ReplaceAll(s.Text, "http://127.0.0.1:8787", gateway.url))...)
				cmd.Env = append(os.Environ(), "OPENAI_API_KEY=key")
				if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "chatcmpl-") {
					t.Errorf("%v: %s", err, out)
				}
			})
		}
	}
}
