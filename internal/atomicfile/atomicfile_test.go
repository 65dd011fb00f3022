package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestAFileHasItsOldContentsOrAllOfItsNewOnes(t *testing.T) {
	diskFull := errors.New("the disk is full")
	for writeErr, want := range map[error]string{nil: "new", diskFull: "old"} {
		path := filepath.Join(t.TempDir(), "file")
		draft := path + ".new"
		if err := errors.Join(os.WriteFile(path, []byte("old"), 0o600), os.WriteFile(draft, []byte("left by a crash"), 0o600)); err != nil {
			t.Fatal(err)
		}

		err := Replace(path, draft, 0o600, func(w io.Writer) error {
			_, err := io.WriteString(w, "new")
			return errors.Join(err, writeErr)
		})
		if !errors.Is(err, writeErr) {
			t.Errorf("the error is %v, want %v", err, writeErr)
		}
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("the file holds %q, want %q", got, want)
		}
		if _, err := os.Stat(draft); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the draft is left behind with the %s contents", want)
		}
	}
}
