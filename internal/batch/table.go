package batch

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/sheet"
)

// addedColumns returns the names for the answer and the error. The input's own columns are all kept, so
// if it has either name, both get a number.
func (s *spreadsheet) addedColumns() []string {
	names := []string{"answer", "error"}
	for n := 2; slices.ContainsFunc(names, s.layout.Has); n++ {
		names = []string{fmt.Sprint("answer_", n), fmt.Sprint("error_", n)}
	}
	return names
}

// tablePath follows a link, which replacing the table must not turn into a file.
func (j *Job) tablePath() string {
	if target, err := filepath.EvalSymlinks(j.Sheet.Table); err == nil {
		return target
	}
	return j.Sheet.Table
}

// checkTablePath makes sure, before anything is spent, that the table can be written and that nothing is lost by it.
func (j *Job) checkTablePath() error {
	if j.Sheet.Table == "" {
		return nil
	}
	path := j.tablePath()
	isText := extension(path) == ".csv" || extension(path) == ".tsv"
	switch {
	case samePlace(path, j.Input):
		return errors.New("--table must not be the input")
	case samePlace(path, j.Output):
		return errors.New("--table must not be the output")
	case !isText && (IsSheetName(path) || IsJSONName(path)):
		return fmt.Errorf("--table is written as CSV, so its name cannot end in %s", extension(path))
	}

	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return fmt.Errorf("--table: %w", err)
	case !info.Mode().IsRegular():
		return errors.New("--table must be a regular file")
	case info.Size() > 0 && !j.spreadsheet.isTable(path):
		return fmt.Errorf("--table: %s exists, and its columns are not those of this job's table; delete it, or choose another name", path)
	}
	trial, err := os.CreateTemp(filepath.Dir(path), ".weir-*")
	if err != nil {
		return fmt.Errorf("--table: %s cannot be written: %w", path, errors.Unwrap(err))
	}
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}

// samePlace reports whether two paths name one file, which need not exist yet.
func samePlace(a, b string) bool {
	sameName := strings.EqualFold(filepath.Base(a), filepath.Base(b)) // Many file systems ignore case.
	return sameFile(a, b) || (sameName && sameFile(filepath.Dir(a), filepath.Dir(b)))
}

func sameFile(a, b string) bool {
	infoA, _ := os.Stat(a)
	infoB, _ := os.Stat(b)
	return os.SameFile(infoA, infoB)
}

// isTable reports whether a file has the added columns at its end, and no other that the input lacks.
// A table that a spreadsheet has saved again passes, unless someone has added a column to it.
func (s *spreadsheet) isTable(path string) bool {
	added := s.addedColumns()
	layout, err := findLayout(path, added)
	if err != nil || layout.Titled || len(layout.Columns) <= len(added) {
		return false
	}
	own := len(layout.Columns) - len(added)
	unguard := strings.NewReplacer("'", "").Replace // The writer puts apostrophes before formulas.
	known := sheet.Layout{Columns: []string{""}}
	for _, name := range s.layout.Columns {
		known.Columns = append(known.Columns, unguard(name))
	}
	isForeign := func(name string) bool { return !known.Has(unguard(name)) }
	return slices.Equal(layout.Columns[own:], added) && !slices.ContainsFunc(layout.Columns[:own], isForeign)
}

// alsoTable adds an error in writing the table to the reason for which a run has stopped, if it has one.
func alsoTable(stopReason string, err error) string {
	reason := "the table cannot be written: " + err.Error()
	if stopReason == "" {
		return reason
	}
	return stopReason + ", and " + reason
}

// writeTable replaces the table, if the job has one, and adds a line to the summary.
func (j *Job) writeTable(ix index, summary io.Writer) error {
	if j.Sheet.Table == "" {
		return nil
	}
	output, err := os.Open(j.Output)
	if err != nil {
		return err
	}
	defer output.Close()
	t := table{job: j, index: ix, output: output}
	if err := t.locateResults(); err != nil {
		return err
	}
	if err := replaceFile(j.tablePath(), t.write); err != nil {
		return err
	}
	added := j.spreadsheet.addedColumns()
	fmt.Fprintf(summary, "Wrote %s from %s: %d rows have a whole answer in %q", j.Sheet.Table, j.Output, t.whole, added[0])
	if t.lacking > 0 {
		fmt.Fprintf(summary, ", and %q says why %d do not", added[1], t.lacking)
	}
	fmt.Fprintln(summary, ".")
	return nil
}

// table joins the input's rows to their results. Those are in no order and may not fit in memory, so it
// keeps only where each one is.
type table struct {
	job    *Job
	index  index
	output *os.File
	places []place // by the position of the row, from 0

	whole, lacking int // how many rows have been written with a whole answer, and without
}

// place is where a result is in the output. It is zero for a row that has none.
type place struct{ offset, size int64 }

func (t *table) locateResults() error {
	t.places = make([]place, len(t.index))
	var offset int64
	for l, err := range t.job.resultLines(t.output) {
		if err != nil {
			return err
		}
		id := gjson.GetBytes(l.text, "custom_id").Str
		if _, inInput := t.index[digestOf(id)]; inInput && !isTorn(l) {
			position, _ := strconv.Atoi(id) // The index holds no other ids.
			t.places[position-1] = place{offset, int64(len(l.text))}
		}
		offset += int64(len(l.text))
	}
	return nil
}

func (t *table) write(file io.Writer) error {
	width, err := t.width()
	if err != nil {
		return err
	}
	w := sheet.NewWriter(file)
	if extension(t.job.Sheet.Table) == ".tsv" {
		w.Separator = '\t'
	}
	writeRow := func(own []string, added ...string) error {
		cells := make([]string, width, width+len(added))
		for i, cell := range own[:min(width, len(own))] {
			cells[i], _ = sheet.Fit(cell)
		}
		return w.Write(append(cells, added...))
	}

	s := t.job.spreadsheet
	if err := writeRow(s.layout.Columns, s.addedColumns()...); err != nil {
		return err
	}
	position := 0
	for in, err := range t.job.sheetRows() {
		if err != nil {
			return err
		}
		position++
		o, err := t.outcomeOf(in, position)
		if err != nil {
			return err
		}
		o = o.fitted()
		if o.problem == "" {
			t.whole++
		} else {
			t.lacking++
		}
		if err := writeRow(in.Cells, o.answer, o.problem); err != nil {
			return err
		}
	}
	return w.Flush()
}

// width counts the input's columns, leaving out those at the end that have neither a name nor any text.
func (t *table) width() (int, error) {
	width := len(t.job.spreadsheet.layout.Columns)
	for in, err := range t.job.sheetRows() {
		if err != nil {
			return 0, err
		}
		width = max(width, sheet.Width(in.Cells))
		if width == len(in.Cells) {
			break // Every row has that many cells, so none is wider.
		}
	}
	return width, nil
}

func (t *table) outcomeOf(in sheet.Row, position int) (outcome, error) {
	r := t.job.readSheetRow(in, position)
	entry, indexed := t.index[digestOf(r.id)]
	if !indexed || entry.sum != r.sum {
		return outcome{problem: "the row has changed during the run"}, nil
	}
	at := t.places[position-1]
	if at == (place{}) {
		return outcome{problem: "no result yet; run the same command to carry on"}, nil
	}
	text := make([]byte, at.size)
	if _, err := t.output.ReadAt(text, at.offset); err != nil {
		return outcome{}, err
	}
	result, err := decodeResult(text)
	if err != nil {
		return outcome{}, fmt.Errorf("%s has changed during the run: %w", t.job.Output, err)
	}
	return outcomeOf(&result), nil
}
