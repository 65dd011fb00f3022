package batch

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/weir/weir"
)

const (
	// formatVersion is the version of the "weir" member of a result, and of how its checksum is made.
	formatVersion = 1

	idPrefix   = "batch_req_"
	codeBadRow = "invalid_row"
)

// result is a line of the output: OpenAI's batch format, and one more member. The output is a job's only state.
type result struct {
	ID       string    `json:"id"`
	CustomID string    `json:"custom_id"`
	Response *response `json:"response"`
	Error    *rowError `json:"error"`
	Weir     receipt   `json:"weir"`
}

type response struct {
	Status    int             `json:"status_code"`
	RequestID string          `json:"request_id"`
	Body      json.RawMessage `json:"body"`
}

type rowError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

type receipt struct {
	Format   int      `json:"format"`
	Checksum string   `json:"checksum"`
	Model    string   `json:"model,omitempty"`
	Attempts int      `json:"attempts"`
	Cost     weir.USD `json:"cost"`
	Unpriced bool     `json:"unpriced,omitempty"`
}

func newResult(r *row) result {
	key := keyOf(r.id)
	return result{ID: idPrefix + hex.EncodeToString(key[:]), CustomID: r.id, Weir: receipt{Format: formatVersion, Checksum: hex.EncodeToString(r.sum[:])}}
}

func (r *result) encode() []byte {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(r) // its body has been checked
	return b.Bytes()
}

// lockOutput keeps a second run off the output. The lock is a file of its own, since the output can be replaced.
func lockOutput(path string) (unlock func(), err error) {
	lock := flock.New(path + ".lock")
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	held, _ := lock.Stat()
	if named, _ := os.Stat(lock.Path()); !locked || !os.SameFile(held, named) { // a run that has just ended removed it
		lock.Close()
		return nil, fmt.Errorf("another run is writing %s", path)
	}
	return func() { os.Remove(lock.Path()); lock.Close() }, nil
}

// past is what an earlier run left in the output.
type past struct {
	progress
	drop    map[int]bool // the numbers of the lines to take out
	size    int64        // without a torn last line
	unended bool         // the last line is whole, but for its line break
}

// readOutput marks the rows that have their result. It changes nothing in the file.
func (j *Job) readOutput(ix index) (p past, err error) {
	f, err := os.Open(j.Output)
	if errors.Is(err, fs.ErrNotExist) {
		return p, nil
	} else if err != nil {
		return p, err
	}
	defer f.Close()

	p.drop = map[int]bool{}
	var changed, strangers complaints
	for l, err := range lines(f, j.longestResult()) {
		if err != nil {
			return p, err
		}
		var r result
		err, ended := json.Unmarshal(l.text, &r), bytes.HasSuffix(l.text, []byte("\n"))
		if start := bytes.TrimRight(l.text, "\x00"); err != nil && !ended && !l.cut && beginsResult(start) {
			break // torn
		}
		p.size, p.unended = p.size+int64(len(l.text)), !ended
		e, known := ix[keyOf(r.CustomID)]
		switch same := r.Weir.Checksum == hex.EncodeToString(e.sum[:]); {
		case len(bytes.TrimSpace(l.text)) == 0:
			continue
		case r.Weir.Format > formatVersion:
			return p, fmt.Errorf("%s:%d: a later version of Weir wrote this result", j.Output, l.number)
		case err != nil || r.Weir.Format == 0:
			return p, fmt.Errorf("%s:%d: this is not a result that weir batch wrote; mend or delete the line, or choose another --output", j.Output, l.number)
		case r.Error != nil && (r.Error.Code == codeBadRow || known && (j.RetryFailed || !same)), known && !same && !e.bad && j.RedoChanged:
			p.drop[l.number] = true // a bad row is judged afresh, since it may be the configuration that was mended
		case !known:
			strangers.add("%s:%d: the input has no row %q; its result is kept", j.Output, l.number, r.CustomID)
		case !same:
			changed.add("%s:%d: row %q", j.Input, e.line, r.CustomID)
		case e.state != pending:
			return p, fmt.Errorf("%s:%d: a second result for %q; delete one", j.Output, l.number, r.CustomID)
		default:
			e.state = p.count(&r)
			ix[keyOf(r.CustomID)] = e
		}
		p.cost, p.unpriced = p.cost+r.Weir.Cost, p.unpriced || r.Weir.Unpriced
	}
	if changed.count > 0 {
		return p, fmt.Errorf("these rows have changed since they were answered, so nothing was sent; mend any that are bad and use --redo-changed to replace their results, or choose another --output:\n%v", &changed)
	}
	if strangers.count > 0 {
		fmt.Fprintln(j.Log, &strangers)
	}
	return p, nil
}

func beginsResult(text []byte) bool {
	start := []byte(`{"id":"` + idPrefix)
	return bytes.HasPrefix(text, start) || bytes.HasPrefix(start, text)
}

// longestResult allows for a reply that grows when it is quoted.
func (j *Job) longestResult() int { return int(6*j.Config.MaxReply) + 1<<20 }

// openOutput mends the output, and opens it for more results.
func (j *Job) openOutput(p *past) (*os.File, error) {
	if len(p.drop) > 0 {
		if err := j.rewrite(p); err != nil {
			return nil, err
		}
	} else if err := os.Truncate(j.Output, p.size); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	f, err := os.OpenFile(j.Output, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err == nil && p.unended && len(p.drop) == 0 {
		_, err = f.WriteString("\n")
	}
	return f, err
}

// rewrite replaces the output in one step, so that a crash or a full disk loses nothing.
func (j *Job) rewrite(p *past) error {
	old, err := os.Open(j.Output)
	if err != nil {
		return err
	}
	defer old.Close()
	info, err := old.Stat()
	if err != nil {
		return err
	}
	next, err := os.OpenFile(filepath.Join(filepath.Dir(j.Output), "."+filepath.Base(j.Output)+".new"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, info.Mode())
	if err != nil {
		return err
	}
	defer os.Remove(next.Name())
	defer next.Close()
	w := bufio.NewWriter(next) // which keeps its first error for Flush
	for l, err := range lines(io.LimitReader(old, p.size), j.longestResult()) {
		if err != nil {
			return err
		}
		if !p.drop[l.number] {
			_, _ = w.Write(append(bytes.TrimSuffix(l.text, []byte("\n")), '\n'))
		}
	}
	if err := errors.Join(w.Flush(), next.Sync(), next.Close(), old.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), j.Output)
}
