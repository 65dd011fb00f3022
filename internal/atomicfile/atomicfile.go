// Package atomicfile gives a file new contents in one step, so that a crash or a full disk loses nothing.
package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// Replace has write fill a draft, which then takes the place of the file at path. If it fails, that file is
// as it was.
//
// The draft must be in the same folder, and nobody else may be writing it. One that a killed process has left
// is overwritten, so a caller that always uses the same name leaves at most one behind.
func Replace(path, draftPath string, mode fs.FileMode, write func(io.Writer) error) error {
	draft, err := os.OpenFile(draftPath, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	err = write(draft)
	if err == nil {
		// The draft reaches the disk before it gets the name, or a power cut could leave the name on an empty file.
		err = draft.Sync()
	}
	err = errors.Join(err, draft.Close())
	if err == nil {
		err = os.Rename(draftPath, path)
	}
	if err != nil {
		_ = os.Remove(draftPath)
	}
	return err
}
