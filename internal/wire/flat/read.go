package flat

import (
	"bytes"
	"strconv"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/jsonscan"
	"github.com/weir/weir/internal/wire/measure"
	"github.com/weir/weir/internal/wire/splice"
)

// Options is where the flat formats differ in how a request is read. The zero value has none of it.
type Options struct {
	// OptionalUsage says that a stream has no usage unless stream_options asks for it.
	OptionalUsage bool
	// Background says that "background" can ask for a job that outlives the request.
	Background bool
	// ResultIsImage says that "result" in the conversation holds an image that the model made earlier.
	ResultIsImage bool
}

// reader gathers the facts of one request.
type reader struct {
	request *format.Request
	prompt  measure.Prompt
	seen    [numFields]bool // in any letter case
	caps    [numFields]int
}

// Read is a flat format's ReadRequest.
func Read(request *format.Request, options Options) error {
	r := reader{request: request}
	r.prompt.ResultIsImage = options.ResultIsImage
	s := jsonscan.New(request.Body, jsonscan.MaxDepth)
	for key := range s.Members() {
		switch string(key) {
		case "messages", "input":
			request.Layout.Conversation = s.Offset()
			r.prompt.Read(&s)
		case "instructions", "prompt", "system":
			r.prompt.Read(&s)
		case "tools", "functions", "response_format", "text":
			r.prompt.ReadSchema(&s)
		case "n":
			request.Choices = s.Count(format.MaxChoices)
		case "previous_response_id", "conversation":
			if id := readID(&s); id != "" {
				request.Previous = id
				request.Kept = string(key) == "conversation"
			}
		case "background":
			request.Background = options.Background && s.Peek() == 't'
		default:
			r.readField(key, &s)
		}
	}
	closingBrace := s.Offset() - 1
	if err := s.End(); err != nil {
		return err
	}

	request.Input = r.prompt.Tokens()
	request.Sealed = r.prompt.Sealed
	request.Stream = request.Stream && request.HasOutput()
	for _, limit := range r.caps[firstCapField:] {
		if limit > 0 {
			request.Cap = limit
			request.LargestCap = max(request.LargestCap, limit)
		}
	}
	switch layout := &request.Layout; {
	case !options.OptionalUsage, !request.Stream:
		layout.AskUsage = splice.Splice{}
	case miscased(request, streamOptionsField).Present():
		layout.AskUsage = splice.Splice{At: miscased(request, streamOptionsField), Text: `"stream_options":` + usageOptions}
	case !layout.Marks[streamOptionsField].Present():
		// The comma is always needed, since the body has a member that asks for a stream.
		layout.AskUsage = splice.Insert(closingBrace, `,"stream_options":`+usageOptions)
	}
	return nil
}

// readField reads the value under key if that is a field, and marks where it is.
func (r *reader) readField(key []byte, s *jsonscan.Scanner) {
	f, ok := fieldLike(key)
	if !ok {
		return
	}
	if r.seen[f] {
		s.Fail(strconv.Quote(fieldNames[f]) + " is given a second time")
		return
	}
	r.seen[f] = true
	if string(key) != fieldNames[f] {
		r.noteMiscased(f, s) // Most servers ignore a name in another letter case.
		return
	}
	start := s.Offset()
	switch f {
	case modelField:
		r.readModel(s)
	case streamField:
		r.readStream(s)
	case streamOptionsField:
		r.readStreamOptions(s)
	default:
		r.caps[f] = s.Count(format.MaxCap)
	}
	r.request.Layout.Marks[f] = splice.Span{Start: start, End: s.Offset()}
}

// noteMiscased marks the whole member whose value is next. Its key is like a field's name, so it holds no quote.
func (r *reader) noteMiscased(f field, s *jsonscan.Scanner) {
	before := s.Since(0)
	keyEnd := max(0, bytes.LastIndexByte(before, '"'))
	start := bytes.LastIndexByte(before[:keyEnd], '"')
	s.Skip()

	layout := &r.request.Layout
	if layout.Miscased == nil {
		layout.Miscased = map[int]splice.Span{}
	}
	layout.Miscased[int(f)] = splice.Span{Start: start, End: s.Offset()}
}

func (r *reader) readModel(s *jsonscan.Scanner) {
	switch s.Peek() {
	case '"':
		r.request.Layout.Model = string(jsonscan.Unescape(s.Str()))
	case 'n':
		s.Skip()
	default:
		s.Unexpected(`"model" must be a string`)
	}
}

func (r *reader) readStream(s *jsonscan.Scanner) {
	switch c := s.Peek(); c {
	case 't', 'f', 'n':
		r.request.Stream = c == 't'
		s.Skip()
	default:
		s.Unexpected(`"stream" must be true or false`)
	}
}

// readID reads an id, given bare or in an object.
func readID(s *jsonscan.Scanner) string {
	if s.Peek() == '"' {
		return string(jsonscan.Unescape(s.Str()))
	}
	var id []byte
	for key := range s.Members() {
		if string(key) == "id" {
			id = s.Str()
		}
	}
	return string(jsonscan.Unescape(id))
}
