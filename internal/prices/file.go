package prices

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
)

// maxFileSize is ten times the size of LiteLLM's list.
const maxFileSize = 16 << 20

// File is a list's file as it was last seen. It does not change: Reread returns another.
//
// Versions are told apart by their contents, which works on every file system and through links.
type File struct {
	Path string
	// List is the last good one that the file has held.
	List *List
	// Problem says why List is not what the file holds now, or is nil.
	Problem error

	version version
}

// version stands for a file's contents, or for the reason why it has none.
type version struct {
	sum        [sha256.Size]byte
	unreadable string
}

// Open reads the first list.
func Open(path string) (*File, error) {
	f := (&File{Path: path}).Reread()
	if f.Problem != nil {
		return nil, f.Problem
	}
	return f, nil
}

// Reread returns f itself if the file is as it was, and otherwise its present state.
func (f *File) Reread() *File {
	next := &File{Path: f.Path, List: f.List}
	next.version.sum, next.Problem = sumOf(f.Path)
	if next.Problem != nil {
		next.version.unreadable = next.Problem.Error()
	}
	if next.version == f.version {
		return f
	}
	if next.Problem != nil {
		return next
	}
	// If the file has changed again since it was summed, the next look finds that it differs.
	list, err := Load(f.Path)
	if err != nil {
		next.Problem = err
		return next
	}
	next.List = list
	return next
}

// Load reads the list at path once.
func Load(path string) (list *List, err error) {
	err = withFile(path, func(r io.Reader) (err error) {
		list, err = Parse(r)
		return err
	})
	return list, err
}

func sumOf(path string) (sum [sha256.Size]byte, err error) {
	// This runs every second, and the buffer that io.Copy would make is eight times the size.
	const bufferSize = 4 << 10
	hash := sha256.New()
	err = withFile(path, func(r io.Reader) error {
		_, err := io.CopyBuffer(hash, r, make([]byte, bufferSize))
		return err
	})
	hash.Sum(sum[:0])
	return sum, err
}

// withFile hands the file at path to read, unless it cannot be a list. Its errors name the file.
func withFile(path string, read func(io.Reader) error) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		// A pipe cannot be read again, and opening one can block for ever.
		return fmt.Errorf("%s is not a regular file", path)
	case info.Size() > maxFileSize:
		return fmt.Errorf("%s is larger than %d MiB", path, maxFileSize>>20)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := read(io.LimitReader(file, maxFileSize)); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
