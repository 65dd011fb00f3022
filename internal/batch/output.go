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

	"github.com/gofrs/flock"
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
// It replaces the output in one step, so that a crash or a full disk loses nothing.
func (j *Job) rewriteOutput(earlier *earlierRuns) error {
	old, err := os.Open(j.Output)
	if err != nil {
		return err
	}
	defer old.Close()
	info, err := old.Stat()
	if err != nil {
		return err
	}
	nextPath := filepath.Join(filepath.Dir(j.Output), "."+filepath.Base(j.Output)+".new")
	next, err := os.OpenFile(nextPath, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, info.Mode())
	if err != nil {
		return err
	}
	defer os.Remove(nextPath)
	defer next.Close()

	w := bufio.NewWriter(next) // It keeps its first error for Flush.
	for l, err := range lines(io.LimitReader(old, earlier.size), j.longestResult()) {
		if err != nil {
			return err
		}
		if !earlier.drop[l.number] {
			_, _ = w.Write(bytes.TrimSuffix(l.text, []byte("\n")))
			_ = w.WriteByte('\n')
		}
	}
	// Both files are closed first, because Windows does not rename one that is open.
	err = errors.Join(w.Flush(), next.Sync(), next.Close(), old.Close())
	if err != nil {
		return err
	}
	return os.Rename(nextPath, j.Output)
}

// cannotWrite is the reason for which a run stops after an error in writing the output.
func cannotWrite(err error) string { return "the output cannot be written: " + err.Error() }
