package batch

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/internal/wire/chat"
	"github.com/weir/weir/internal/wire/format"
)

const maxID = 512

// row is one request of the input.
type row struct {
	line    int
	id      string
	url     string
	facts   format.Request
	sum     checksum
	problem string // why it cannot be sent
}

// checksum tells whether a request has changed, other than in its spacing. The output stores it.
type checksum [8]byte

func checksumOf(url string, body []byte) checksum {
	text := bytes.NewBufferString(url + "\n")
	if json.Compact(text, body) != nil {
		text.Write(body)
	}
	sum := sha256.Sum256(text.Bytes())
	return checksum(sum[:])
}

// line is a line of a file, with its line break if it has one.
type line struct {
	number int
	text   []byte // valid until the next
	cut    bool   // it was over the limit, and text is only its start
}

func lines(r io.Reader, limit int) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		in := bufio.NewReaderSize(r, 64<<10)
		for l := (line{number: 1}); ; {
			piece, err := in.ReadSlice('\n')
			if l.cut = l.cut || len(l.text)+len(piece) > limit; !l.cut || len(l.text) == 0 {
				l.text = append(l.text, piece...)
			}
			switch {
			case errors.Is(err, bufio.ErrBufferFull):
				continue
			case err != nil && !errors.Is(err, io.EOF):
				yield(l, err)
				return
			case len(l.text) > 0 && !yield(l, nil), err != nil:
				return
			}
			l = line{number: l.number + 1, text: l.text[:0]}
		}
	}
}

// rows reads the input from its start.
func (j *Job) rows() iter.Seq2[*row, error] {
	return func(yield func(*row, error) bool) {
		f, err := os.Open(j.Input)
		if err != nil {
			yield(nil, err)
			return
		}
		defer f.Close()
		position := 0
		for l, err := range lines(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), int(j.Config.MaxBody)) {
			if err != nil {
				yield(nil, fmt.Errorf("%s: %w", j.Input, err))
				return
			}
			if l.text = bytes.TrimSpace(l.text); len(l.text) > 0 {
				if position++; !yield(j.readRow(l, position), nil) {
					return
				}
			}
		}
	}
}

func (j *Job) readRow(l line, position int) *row {
	r := &row{line: l.number, id: strconv.Itoa(position), url: j.URL}
	fields := gjson.GetManyBytes(l.text, "custom_id", "method", "url", "body")
	id, method, target, inner := fields[0], fields[1], fields[2], fields[3]
	wrapped, body := id.Exists() || inner.Exists(), []byte(inner.Raw)
	if wrapped {
		r.id, r.url = "row-"+r.id, cmp.Or(target.String(), r.url)
	} else {
		body = bytes.Clone(l.text)
	}
	named := (id.Type == gjson.String || id.Type == gjson.Number) && id.String() != "" && len(id.String()) <= maxID && utf8.ValidString(id.Raw)
	if named {
		r.id = id.String()
	}

	switch {
	case l.cut:
		r.problem = fmt.Sprintf("the row is over the limit of %d bytes (max_body)", j.Config.MaxBody)
	case !utf8.Valid(l.text):
		r.problem = "the row is not UTF-8; save the file as UTF-8, or as UTF-16 with a byte-order mark"
	case !json.Valid(l.text):
		r.problem = "the row is not one JSON value: " + json.Unmarshal(l.text, new(struct{})).Error()
	case l.text[0] != '{':
		r.problem = "the row is not a JSON object; each line must hold one request"
	case wrapped && !named:
		r.problem = fmt.Sprintf(`"custom_id" must be a string of 1 to %d bytes`, maxID)
	case wrapped && !inner.IsObject():
		r.problem = `"body" must be a JSON object`
	case wrapped && method.Exists() && method.Str != http.MethodPost:
		r.problem = `"method" must be "POST"`
	default:
		r.problem = j.readFacts(r, body)
	}
	if len(body) == 0 {
		body = l.text
	}
	r.sum = checksumOf(r.url, body)
	return r
}

func (j *Job) readFacts(r *row, body []byte) (problem string) {
	u, err := url.Parse(r.url)
	if err != nil || u.Host != "" { // the configuration alone says where keys and prompts go
		return `"url" must be a path, such as /v1/chat/completions`
	}
	e := wire.Identify(&http.Request{Method: http.MethodPost, URL: u})
	if !e.IsModelCall() {
		return fmt.Sprintf("%.80q is not the path of a model call, such as /v1/chat/completions", r.url)
	}
	if r.facts, err = e.Read(body); err != nil {
		return err.Error()
	}
	switch _, _, known := j.firstModel(r.facts.Model); {
	case r.facts.Stream:
		return `a batch cannot stream; take out "stream": true`
	case r.facts.Model == "":
		return `the request names no "model"`
	case !known:
		return fmt.Sprintf("the configuration has no model or route %.80q", r.facts.Model)
	case e.Operation == chat.Operation && !gjson.GetBytes(body, "messages").Exists():
		return `a chat request needs "messages"; for bodies of another kind, give their path with --url`
	}
	return ""
}
