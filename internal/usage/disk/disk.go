// Package disk keeps the usage history in a folder, with a file for each day. docs/usage.md has the format.
//
// A file is never changed, only replaced by a rename. So readers need no lock, and a crash leaves the old
// file or the new one. Writers take turns by a lock that each holds for one save, so any number of
// processes can share the folder.
package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/weir/weir/internal/usage"
)

const (
	folderName = "usage"
	lockName   = "lock"
	draftName  = "draft" // what is being written; only the holder of the lock touches it

	// filesPerDay leaves a day somewhere to go on if a file of it cannot be understood. That file stays
	// as it is, for someone to mend.
	filesPerDay = 4

	lockTimeout = 2 * time.Second
	lockRetry   = 5 * time.Millisecond
)

// dayFileName matches the names that Store.path gives, and captures the day.
var dayFileName = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(\.\d)?\.json$`)

// Store is a [usage.Store] on disk. It makes its folder when it first has something to save.
type Store struct {
	// Dir is the folder of the files.
	Dir string
}

// In returns the Store of a data_dir.
func In(dataDir string) Store { return Store{Dir: filepath.Join(dataDir, folderName)} }

// path returns the name of a day's nth file, counting from zero.
func (s Store) path(day usage.Day, n int) string {
	if n == 0 {
		return filepath.Join(s.Dir, fmt.Sprintf("%v.json", day))
	}
	return filepath.Join(s.Dir, fmt.Sprintf("%v.%d.json", day, n))
}

// Check returns why nothing could be saved, or nil. It leaves nothing behind.
func (s Store) Check() error {
	// The folder would be made in the nearest one that exists.
	for dir := s.Dir; ; dir = filepath.Dir(dir) {
		probe, err := os.CreateTemp(dir, ".weir-probe-")
		if err == nil {
			return errors.Join(probe.Close(), os.Remove(probe.Name()))
		}
		if !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
			return fmt.Errorf("%s cannot be written: %w", s.Dir, errors.Unwrap(err))
		}
	}
}

// LoadUsage implements usage.Store. A file that cannot be read counts as damage, so that it hides no other.
func (s Store) LoadUsage(day usage.Day) (usage.Stored, error) {
	if _, err := os.Stat(filepath.Join(s.Dir, lockName)); errors.Is(err, fs.ErrPermission) {
		return usage.Stored{}, fmt.Errorf("%s cannot be read: %w", s.Dir, fs.ErrPermission)
	}
	stored := usage.Stored{Serials: map[string]int64{}}
	for n := range filesPerDay {
		f, err := readFile(s.path(day, n))
		if isMissing(err) {
			continue
		}
		if err != nil {
			stored.Damage = append(stored.Damage, err)
			continue
		}
		stored.Rows = append(stored.Rows, f.Rows...)
		for _, w := range f.Writers {
			stored.Serials[w.Name] = max(stored.Serials[w.Name], w.Serial)
		}
	}
	return stored, nil
}

// isMissing reports whether an error means that there is no such file, or no folder to hold it.
func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// AddUsage implements usage.Store.
func (s Store) AddUsage(b usage.Batch) error {
	lock, err := s.lock()
	if err != nil {
		return err
	}
	defer lock.Close()

	for n := range filesPerDay {
		path := s.path(b.Day, n)
		f, err := readFile(path)
		switch {
		case errors.Is(err, errNotUnderstood):
			continue
		case isMissing(err):
			s.removeExpired(b.Day) // Once a day is often enough.
		case err != nil:
			return err
		}
		if isNew := f.add(b); !isNew {
			return nil
		}
		return f.replace(path, filepath.Join(s.Dir, draftName))
	}
	return fmt.Errorf("all %d files of %v in %s are damaged", filesPerDay, b.Day, s.Dir)
}

// lock makes the folder if need be, and waits for its turn to write there.
func (s Store) lock() (*flock.Flock, error) {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	lock := flock.New(filepath.Join(s.Dir, lockName))
	_, err := lock.TryLockContext(ctx, lockRetry)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another process has held %s for %v", lock.Path(), lockTimeout)
	}
	return lock, err
}

// removeExpired removes the files of the days that are no longer kept. What it cannot remove does no harm,
// because no report reads it, and it is tried again the next day.
func (s Store) removeExpired(today usage.Day) {
	entries, _ := os.ReadDir(s.Dir)
	oldest := usage.OldestKept(today).String()
	for _, entry := range entries {
		if match := dayFileName.FindStringSubmatch(entry.Name()); match != nil && match[1] < oldest {
			_ = os.Remove(filepath.Join(s.Dir, entry.Name()))
		}
	}
}
