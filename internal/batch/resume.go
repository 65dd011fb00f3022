package batch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
)

// earlierRuns is what earlier runs have left in the output, and how the file must be mended before
// more is added. Its cost includes that of results that are dropped, since the money was spent.
type earlierRuns struct {
	progress
	drop         []int // the numbers of the lines to take out, in order
	size         int64 // of the file, without a torn last line
	needsNewline bool  // the last line is whole, but for its line break
}

// readOutput marks in ix the rows that have their result. It changes nothing in the file.
func (j *Job) readOutput(ix index) (*earlierRuns, error) {
	earlier := &earlierRuns{progress: progress{total: len(ix)}}
	f, err := os.Open(j.Output)
	if errors.Is(err, fs.ErrNotExist) {
		return earlier, nil
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()

	var changed, orphans problemList
	checksums := oldChecksums{job: j}
	for l, err := range j.resultLines(f) {
		if err != nil {
			return nil, err
		}
		if isTorn(l) {
			break
		}
		earlier.size += int64(len(l.text))
		earlier.needsNewline = !hasNewline(l)
		if len(bytes.TrimSpace(l.text)) == 0 {
			continue
		}
		r, err := decodeResult(l.text)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", j.Output, l.number, err)
		}
		earlier.addReceipt(&r.Weir)

		digest := digestOf(r.CustomID)
		entry, inInput := ix[digest]
		same := r.Weir.Fingerprint == entry.sum.String()
		if r.Weir.Fingerprint == "" {
			if same, err = checksums.match(&r); err != nil {
				return nil, err
			}
		}
		switch j.useOf(&r, entry, inInput, !same) {
		case resultDropped:
			earlier.drop = append(earlier.drop, l.number)
		case resultOrphaned:
			orphans.add("%s:%d: the input has no row %q; its result is kept", j.Output, l.number, r.CustomID)
		case resultOutdated:
			changed.add("%s:%d: row %q%s", j.Input, entry.line, r.CustomID, j.howChanged(&r))
		case resultStands:
			if entry.done {
				return nil, fmt.Errorf("%s:%d: a second result for %q; delete one", j.Output, l.number, r.CustomID)
			}
			entry.done = true
			ix[digest] = entry
			earlier.count(&r)
		}
	}

	if changed.count > 0 {
		return nil, fmt.Errorf("these rows have changed since they were answered, so nothing was sent; mend any that are bad and use --redo-changed to replace their results, or choose another --output:\n%v", &changed)
	}
	if orphans.count > 0 {
		fmt.Fprintln(j.Log, &orphans)
	}
	return earlier, nil
}

// howChanged adds to the name of a changed row what the user might not think of.
func (j *Job) howChanged(r *result) string {
	switch {
	case j.spreadsheet != nil:
		return " (its cells or position, or --prompt, --system or --model)"
	case r.Weir.Fingerprint == "":
		return " (or only its spelling, which an earlier version's result cannot always tell)"
	}
	return ""
}

func hasNewline(l line) bool { return bytes.HasSuffix(l.text, []byte("\n")) }

// isTorn reports whether a line is the start of a result whose writing was cut short. Any other
// damage is not Weir's doing, and is left for the user to look at.
func isTorn(l line) bool {
	if hasNewline(l) || l.tooLong {
		return false
	}
	if err := json.Unmarshal(l.text, new(result)); err == nil {
		return false
	}
	// After a power cut, some file systems fill what was not yet written with zeros.
	return beginsResult(bytes.TrimRight(l.text, "\x00"))
}

func decodeResult(text []byte) (result, error) {
	var r result
	err := json.Unmarshal(text, &r)
	switch {
	case r.Weir.Format > formatVersion:
		// This comes first, because a later format may well not decode.
		return r, errors.New("a later version of Weir wrote this result")
	case err != nil || r.Weir.Format == 0:
		return r, errors.New("this is not a result that weir batch wrote; mend or delete the line, or choose another --output")
	}
	return r, nil
}

// resultUse is what a run makes of an earlier run's result.
type resultUse int

const (
	resultStands   resultUse = iota // Its row is done.
	resultDropped                   // It is taken out, and its row is done afresh.
	resultOrphaned                  // The input has no such row. It is kept, and not counted.
	resultOutdated                  // It answers a request that has changed since, which stops the run.
)

// useOf decides about a result, given its row's entry if the input has that row.
func (j *Job) useOf(r *result, entry indexEntry, inInput, changed bool) resultUse {
	failed := r.Error != nil
	switch {
	case failed && r.Error.Code == codeBadRow:
		// Even an unchanged row is judged afresh, since it may be the configuration that was mended.
		return resultDropped
	case !inInput:
		return resultOrphaned
	case failed && (j.RetryFailed || changed):
		return resultDropped
	case !changed:
		return resultStands
	case j.RedoChanged && !entry.bad:
		// An answer is never given up for a row that cannot be sent.
		return resultDropped
	}
	return resultOutdated
}

// resultLines yields the lines of an output.
func (j *Job) resultLines(output io.Reader) iter.Seq2[line, error] {
	return lines(output, j.longestResult())
}
