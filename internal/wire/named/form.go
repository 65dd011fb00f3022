package named

import (
	"bufio"
	"bytes"
	"mime"
	"net/textproto"

	"github.com/weir/weir/internal/wire/splice"
)

// maxPartHeader bounds the header of one part of a form.
const maxPartHeader = 16 << 10

// readForm notes the model fields of a multipart form (RFC 7578). It walks the parts itself, because
// mime/multipart does not say where in the body they are.
func (r *Request) readForm(body []byte, boundary string) {
	delimiter := []byte("\n--" + boundary)
	start := len(delimiter) - 1 // The first delimiter needs no line break before it.
	if !bytes.HasPrefix(body, delimiter[1:]) {
		_, start = nextDelimiter(body, 0, delimiter)
	}
	header := bufio.NewReaderSize(nil, maxPartHeader)
	for start >= 0 && !bytes.HasPrefix(body[start:], []byte("--")) {
		end, next := nextDelimiter(body, start, delimiter)
		if next >= 0 {
			r.readPart(header, body, splice.Span{Start: start, End: end})
		}
		start = next
	}
	closed := start >= 0
	if !closed || bytes.Contains(body[start:], delimiter) {
		r.unseen = true
	}
}

// nextDelimiter returns where the next delimiter from an offset begins and ends, or -1 for both.
func nextDelimiter(body []byte, from int, delimiter []byte) (start, end int) {
	for {
		i := bytes.Index(body[from:], delimiter)
		if i < 0 {
			return -1, -1
		}
		start = from + i
		end = start + len(delimiter)
		// Content may have a line that merely begins like the delimiter.
		rest := bytes.TrimLeft(body[end:], " \t\r")
		if bytes.HasPrefix(rest, []byte("\n")) || bytes.HasPrefix(body[end:], []byte("--")) {
			return start, end
		}
		from = end
	}
}

// readPart notes the part between two delimiters, if it is the model's. It reuses the buffer of lines.
func (r *Request) readPart(lines *bufio.Reader, body []byte, at splice.Span) {
	_, part, _ := bytes.Cut(body[at.Start:at.End], []byte("\n"))
	front := part[:min(len(part), maxPartHeader)]
	source := bytes.NewReader(front)
	lines.Reset(source)
	header, err := textproto.NewReader(lines).ReadMIMEHeader()
	dispositions := header.Values("Content-Disposition")
	if err != nil || len(dispositions) != 1 {
		r.unseen = true
		return
	}
	_, parameters, err := mime.ParseMediaType(dispositions[0])
	if err != nil {
		r.unseen = true
		return
	}
	if parameters["name"] != field {
		return
	}
	if _, isFile := parameters["filename"]; isFile {
		r.unseen = true
		return
	}

	headerLength := len(front) - source.Len() - lines.Buffered()
	start := at.End - len(part) + headerLength
	name := bytes.TrimSuffix(body[start:at.End], []byte("\r"))
	r.note(mention{at: splice.Span{Start: start, End: start + len(name)}, name: string(name)})
}
