package batch

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
)

// maxReported bounds the rows that are named for one kind of problem.
const maxReported = 20

// index is all that is kept of the input, by a digest of each id: about 60 bytes a row.
type index map[idKey]entry

type idKey [12]byte

type entry struct {
	sum   checksum
	line  uint32
	state state
	bad   bool
}

type state uint8

const (
	pending state = iota
	answered
	failed
)

func keyOf(id string) idKey {
	sum := sha256.Sum256([]byte(id))
	return idKey(sum[:])
}

// complaints gathers problems of one kind, and words the first few.
type complaints struct {
	count int
	lines []string
}

func (c *complaints) add(format string, args ...any) {
	if c.count++; c.count <= maxReported {
		c.lines = append(c.lines, fmt.Sprintf(format, args...))
	}
}

func (c *complaints) String() string {
	if c.count > maxReported {
		return fmt.Sprintf("%s\nand %d more", strings.Join(c.lines, "\n"), c.count-maxReported)
	}
	return strings.Join(c.lines, "\n")
}

// survey reads the whole input before anything is spent, and reports its bad rows.
func (j *Job) survey() (index, error) {
	if info, err := os.Stat(j.Input); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file; the input is read twice", j.Input)
	}
	ix := index{}
	var bad, repeated complaints
	for r, err := range j.rows() {
		if err != nil {
			return nil, err
		}
		if r.problem != "" {
			bad.add("%s:%d: %s", j.Input, r.line, r.problem)
		}
		key := keyOf(r.id)
		if first, seen := ix[key]; seen {
			repeated.add("%s:%d: the id %q is also on line %d", j.Input, r.line, r.id, first.line)
		} else {
			ix[key] = entry{sum: r.sum, line: uint32(r.line), bad: r.problem != ""}
		}
	}
	switch {
	case len(ix) == 0:
		return nil, errors.New(j.Input + " has no rows")
	case bad.count == len(ix)+repeated.count:
		return nil, fmt.Errorf("no row can be sent:\n%v", &bad)
	case repeated.count > 0:
		return nil, fmt.Errorf("ids are repeated, so nothing was sent:\n%v", &repeated)
	case bad.count > 0:
		fmt.Fprintln(j.Log, &bad)
	}
	return ix, nil
}
