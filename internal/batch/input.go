package batch

import (
	"bytes"
	"cmp"
	"encoding/json"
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

// maxIDLength bounds a custom_id, in bytes.
const maxIDLength = 512

// row is one request of the input. A line of JSON holds either a bare request body, or one that is
// wrapped as in OpenAI's batch format, with "custom_id", "method", "url" and "body". A spreadsheet's row
// is made into a chat request.
//
// Every row has an id and a fingerprint, even one that cannot be sent, since it too gets a result.
type row struct {
	line    int
	id      string
	url     string
	body    []byte         // or the whole line, if it has none
	request format.Request // valid only if there is no problem
	sum     checksum       // the fingerprint of url and body
	problem string         // why it cannot be sent, or empty
}

// rows reads the input from its start.
func (j *Job) rows() iter.Seq2[*row, error] {
	if j.spreadsheet != nil {
		return readFrom(j.Input, j.requestsOfSheet)
	}
	return readFrom(j.Input, j.requestsOfLines)
}

// readFrom yields what read makes of a file, and has its errors name the file.
func readFrom[T any](path string, read func(io.Reader) iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		f, err := os.Open(path)
		if err != nil {
			var none T
			yield(none, err)
			return
		}
		defer f.Close()
		for item, err := range read(f) {
			if err != nil {
				err = inFile(path, err)
			}
			if !yield(item, err) {
				return
			}
		}
	}
}

// requestsOfLines reads JSON Lines. Blank lines are no rows.
func (j *Job) requestsOfLines(file io.Reader) iter.Seq2[*row, error] {
	return func(yield func(*row, error) bool) {
		// A byte-order mark is dropped, and UTF-16 that has one becomes UTF-8.
		decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
		position := 0
		for l, err := range lines(decoded, int(j.Config.MaxBody)) {
			if err != nil {
				yield(nil, err)
				return
			}
			l.text = bytes.TrimSpace(l.text)
			if len(l.text) == 0 {
				continue
			}
			position++
			if !yield(j.readRow(l, position), nil) {
				return
			}
		}
	}
}

// wrapper is the members of OpenAI's batch format, as far as a line has them.
type wrapper struct {
	id, method, url, body gjson.Result
}

// readWrapper finds what it can even in a line that is not valid JSON.
func readWrapper(text []byte) wrapper {
	members := gjson.GetManyBytes(text, "custom_id", "method", "url", "body")
	return wrapper{id: members[0], method: members[1], url: members[2], body: members[3]}
}

func (w *wrapper) exists() bool { return w.id.Exists() || w.body.Exists() }

func (w *wrapper) hasValidID() bool {
	if w.id.Type != gjson.String && w.id.Type != gjson.Number {
		return false
	}
	id := w.id.String()
	return id != "" && len(id) <= maxIDLength && utf8.ValidString(w.id.Raw)
}

// readRow reads a line that is not blank. position counts the rows from 1, and names one that has no id.
func (j *Job) readRow(l line, position int) *row {
	r := &row{line: l.number, id: strconv.Itoa(position), url: j.URL}
	w := readWrapper(l.text)
	var body []byte
	if w.exists() {
		// The prefix keeps a row whose id is bad from clashing with one whose id is a number.
		r.id = "row-" + r.id
		if w.hasValidID() {
			r.id = w.id.String()
		}
		r.url = cmp.Or(w.url.String(), r.url)
		body = []byte(w.body.Raw)
	} else {
		body = bytes.Clone(l.text) // The row outlives the line's buffer.
	}

	r.problem = j.problemOfLine(l, &w)
	if r.problem == "" {
		r.request, r.problem = j.readRequest(r.url, body)
	}
	if len(body) == 0 {
		body = bytes.Clone(l.text)
	}
	r.body = body
	r.sum = fingerprintOf(r.url, body)
	return r
}

// problemOfLine says what is wrong with a line, apart from the request in it.
func (j *Job) problemOfLine(l line, w *wrapper) string {
	switch {
	case l.tooLong:
		return j.overMaxBody()
	case !utf8.Valid(l.text):
		return "the row is not UTF-8; save the file as UTF-8, or as UTF-16 with a byte-order mark"
	case bytes.Contains(l.text, []byte("}\r{")):
		return "the rows end in a carriage return alone; save the file with LF or CRLF"
	case !json.Valid(l.text):
		return "the row is not one JSON value: " + json.Unmarshal(l.text, new(struct{})).Error()
	case l.text[0] != '{':
		return "the row is not a JSON object; each line must hold one request"
	case !w.exists():
		return ""
	case !w.hasValidID():
		return fmt.Sprintf(`"custom_id" must be a string of 1 to %d bytes`, maxIDLength)
	case !w.body.IsObject():
		return `"body" must be a JSON object`
	case w.method.Exists() && w.method.Str != http.MethodPost:
		return `"method" must be "POST"`
	}
	return ""
}

func (j *Job) overMaxBody() string {
	return fmt.Sprintf("the row is over the limit of %d bytes (max_body)", j.Config.MaxBody)
}

// readRequest reads a request, and says why it cannot be sent if that is so.
func (j *Job) readRequest(path string, body []byte) (request format.Request, problem string) {
	u, err := url.Parse(path)
	// A row may not name a host, because the configuration alone says where keys and prompts go.
	if err != nil || u.Host != "" {
		return request, `"url" must be a path, such as /v1/chat/completions`
	}
	endpoint := wire.Identify(&http.Request{Method: http.MethodPost, URL: u})
	if !endpoint.IsModelCall() {
		return request, fmt.Sprintf("%.80q is not the path of a model call, such as /v1/chat/completions", path)
	}
	request, err = endpoint.Read(body)
	if err != nil {
		return request, err.Error()
	}
	_, _, known := j.firstModel(request.Model)
	switch {
	case request.Stream:
		problem = `a batch cannot stream; take out "stream": true`
	case request.Model == "":
		problem = `the request names no "model"`
	case !known:
		problem = fmt.Sprintf("the configuration has no model or route %.80q in service", request.Model)
	case endpoint.Operation == chat.Operation && !gjson.GetBytes(body, "messages").Exists():
		problem = `a chat request needs "messages"; for bodies of another kind, give their path with --url`
	}
	return request, problem
}
