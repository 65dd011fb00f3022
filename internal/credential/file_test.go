package credential

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReadKey(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "key")
	for _, c := range []struct{ name, text, problem string }{
		{"clean", "sk-1", ""},
		{"as an editor saves it", "\uFEFF sk-1\r\n\r\n", ""},
		{"blank", "\n", "is empty"},
		{"two keys", "sk-1\nsk-2\n", "one line"},
		{"UTF-16", "\xff\xfes\x00k\x00", "ASCII"},
		{"huge", strings.Repeat("sk-1", maxKeyFile), "larger than 16 KiB"},
	} {
		if err := os.WriteFile(path, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		key, err := ReadKey(path)
		if c.problem == "" && key != "sk-1" {
			t.Errorf("%s: key %q, error %v", c.name, key, err)
		}
		if c.problem != "" && (err == nil || !strings.Contains(err.Error(), c.problem) || strings.Contains(err.Error(), "sk-1")) {
			t.Errorf("%s: error %v, want %q and no key", c.name, err, c.problem)
		}
	}
	if _, err := ReadKey(dir); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("a folder: error %v", err)
	}
}
