package disk

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/weir/weir/internal/atomicfile"
	"github.com/weir/weir/internal/usage"
)

const (
	format = 1
	// maxWriters is how many writers a file remembers. Only those that still run need it, and they are
	// among the latest.
	maxWriters = 256
)

// errNotUnderstood is in the error for a file that could be read, but is damaged or of another format.
var errNotUnderstood = errors.New("cannot be understood")

// file is the contents of a day's file.
type file struct {
	Format  int         `json:"format"`
	Writers []writer    `json:"writers"` // the latest last
	Rows    []usage.Row `json:"rows"`
}

// writer is a process that has added to a file, with the serial of its last batch.
type writer struct {
	Name   string `json:"name"`
	Serial int64  `json:"serial"`
}

// readFile returns the file at path. With an error, it returns an empty one.
func readFile(path string) (file, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return file{}, err
	}
	f, err := parse(text)
	if err != nil {
		return file{}, fmt.Errorf("%s %w: %w", path, errNotUnderstood, err)
	}
	return f, nil
}

func parse(text []byte) (file, error) {
	var f file
	err := json.Unmarshal(text, &f)
	switch {
	case f.Format > format:
		return f, fmt.Errorf("its format is %d, which a later version of Weir wrote; this one reads %d", f.Format, format)
	case err != nil:
		return f, fmt.Errorf("it is damaged: %w", err)
	case f.Format != format, len(f.Rows) == 0, slices.ContainsFunc(f.Rows, isImpossible):
		return f, errors.New("it is damaged")
	}
	return f, nil
}

// isImpossible reports whether a row is one that no table could have made.
func isImpossible(row usage.Row) bool {
	for _, figure := range row.Figures() {
		if *figure < 0 {
			return true
		}
	}
	return false
}

// add adds a batch, unless the file has had it.
func (f *file) add(b usage.Batch) (isNew bool) {
	isItsWriter := func(w writer) bool { return w.Name == b.Writer }
	if i := slices.IndexFunc(f.Writers, isItsWriter); i >= 0 && f.Writers[i].Serial >= b.Serial {
		return false
	}
	f.Writers = append(slices.DeleteFunc(f.Writers, isItsWriter), writer{Name: b.Writer, Serial: b.Serial})
	f.Writers = f.Writers[max(0, len(f.Writers)-maxWriters):]

	var table usage.Table
	for _, row := range f.Rows {
		table.Restore(&row)
	}
	for _, row := range b.Rows {
		table.Add(&row)
	}
	f.Rows = slices.Collect(table.Rows())
	return true
}

// replace puts f at path, by way of a draft.
func (f *file) replace(path, draftPath string) error {
	f.Format = format
	return atomicfile.Replace(path, draftPath, 0o600, func(w io.Writer) error { return json.NewEncoder(w).Encode(f) })
}
