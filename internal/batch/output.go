package batch

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/weir/weir/internal/atomicfile"
)

// lockOutput keeps a second run off the output. The lock is a file of its own, since the output can be replaced.
func lockOutput(path string) (unlock func(), err error) {
	lock := flock.New(path + ".lock")
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked || !stillInPlace(lock) {
		lock.Close()
		return nil, fmt.Errorf("another run is writing %s", path)
	}
	unlock = func() {
		os.Remove(lock.Path())
		lock.Close()
	}
	return unlock, nil
}

// stillInPlace reports whether the locked file is the one at its path. A run that has just ended may
// have removed it after this one opened it, and a lock on a removed file keeps nobody out.
func stillInPlace(lock *flock.Flock) bool {
	held, _ := lock.Stat()
	named, _ := os.Stat(lock.Path())
	return os.SameFile(held, named)
}

// openOutput mends the output, and opens it for more results.
func (j *Job) openOutput(earlier *earlierRuns) (*os.File, error) {
	if len(earlier.drop) > 0 {
		if err := j.rewriteOutput(earlier); err != nil {
			return nil, err
		}
		return j.appendToOutput()
	}

	if err := os.Truncate(j.Output, earlier.size); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	f, err := j.appendToOutput()
	if err != nil {
		return nil, err
	}
	if earlier.needsNewline {
		if _, err := f.WriteString("\n"); err != nil {
			f.Close()
			return nil, err
		}
	}
	return f, nil
}

func (j *Job) appendToOutput() (*os.File, error) {
	return os.OpenFile(j.Output, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
}

// rewriteOutput takes out the dropped lines and a torn one, and ends every other with a line break.
func (j *Job) rewriteOutput(earlier *earlierRuns) error {
	old, err := os.Open(j.Output)
	if err != nil {
		return err
	}
	defer old.Close()
	return replaceFile(j.Output, func(next io.Writer) error {
		w := bufio.NewWriter(next) // It keeps its first error for Flush.
		for l, err := range j.resultLines(io.LimitReader(old, earlier.size)) {
			if err != nil {
				return err
			}
			if _, dropped := slices.BinarySearch(earlier.drop, l.number); !dropped {
				_, _ = w.Write(bytes.TrimSuffix(l.text, []byte("\n")))
				_ = w.WriteByte('\n')
			}
		}
		return errors.Join(w.Flush(), old.Close()) // Windows does not replace a file that is open.
	})
}

// replaceFile gives a file new contents in one step. One that exists keeps its permissions.
func replaceFile(path string, write func(io.Writer) error) error {
	mode := fs.FileMode(0o666)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode()
	}
	draft := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".new")
	return atomicfile.Replace(path, draft, mode, write)
}

// cannotWrite is the reason for which a run stops after an error in writing the output.
func cannotWrite(err error) string { return "the output cannot be written: " + err.Error() }
