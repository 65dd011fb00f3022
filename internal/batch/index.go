package batch

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
)

// index is all that is kept of the input in memory: about 60 bytes a row, whatever the length of its
// id and its request. It has one entry for each row, since ids may not repeat.
type index map[idDigest]indexEntry

// idDigest stands for a row's id. The id of the row's result is made from it.
type idDigest [12]byte

// indexEntry is what is known of a row without its text. The sum and the line let the second reading
// of the input tell that the row has not changed since the first.
type indexEntry struct {
	sum  checksum
	line uint32
	done bool // an earlier run has left its result
	bad  bool // it cannot be sent
}

func digestOf(id string) idDigest {
	sum := sha256.Sum256([]byte(id))
	return idDigest(sum[:])
}

// openInput checks that the input can be read, and finds a spreadsheet's header.
func (j *Job) openInput() error {
	info, err := os.Stat(j.Input)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; the input is read twice", j.Input)
	}
	j.spreadsheet = nil
	if j.Sheet.Prompt == "" {
		return nil
	}
	j.spreadsheet, err = j.openSpreadsheet()
	if err != nil {
		return err
	}
	return j.checkTablePath()
}

// indexInput reads the whole input before anything is spent, and logs its bad rows.
func (j *Job) indexInput() (index, error) {
	if err := j.openInput(); err != nil {
		return nil, err
	}
	ix := index{}
	rows := 0
	var bad, repeated problemList
	for r, err := range j.rows() {
		if err != nil {
			return nil, err
		}
		rows++
		if r.problem != "" {
			bad.add("%s:%d: %s", j.Input, r.line, r.problem)
		}
		digest := digestOf(r.id)
		if first, seen := ix[digest]; seen {
			repeated.add("%s:%d: the id %q is also on line %d", j.Input, r.line, r.id, first.line)
			continue
		}
		ix[digest] = indexEntry{sum: r.sum, line: uint32(r.line), bad: r.problem != ""}
	}

	switch {
	case rows == 0:
		return nil, errors.New(j.Input + " has no rows")
	case bad.count == rows && j.spreadsheet == nil && IsSheetName(j.Input):
		return nil, fmt.Errorf("%s is not JSON Lines; a spreadsheet needs --prompt and --model, as in --prompt 'Summarise: {column}'", j.Input)
	case bad.count == rows:
		return nil, fmt.Errorf("no row can be sent:\n%v", &bad)
	case repeated.count > 0:
		return nil, fmt.Errorf("ids are repeated, so nothing was sent:\n%v", &repeated)
	case bad.count > 0:
		fmt.Fprintln(j.Log, &bad)
	}
	return ix, nil
}

// maxListed bounds the rows that are named for one kind of problem.
const maxListed = 20

// problemList counts problems of one kind, and keeps the words of the first few.
type problemList struct {
	count int
	lines []string
}

func (p *problemList) add(format string, args ...any) {
	p.count++
	if p.count <= maxListed {
		p.lines = append(p.lines, fmt.Sprintf(format, args...))
	}
}

func (p *problemList) String() string {
	text := strings.Join(p.lines, "\n")
	if p.count > maxListed {
		text += fmt.Sprintf("\nand %d more", p.count-maxListed)
	}
	return text
}
