package gemini

import (
	"strings"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/jsonscan"
	"github.com/weir/weir/internal/wire/measure"
	"github.com/weir/weir/internal/wire/splice"
)

// maxMentions bounds the names of the model that are edited in one body. Gemini takes batches of 100.
const maxMentions = 1024

// The indices of a Layout's Marks.
const (
	configMark = iota // the value of generationConfig
	capMark           // the value of maxOutputTokens within it
)

// reader gathers the facts of one request.
type reader struct {
	request *format.Request
	prompt  measure.Prompt
}

// ReadRequest implements format.RequestEditor.
func (Format) ReadRequest(request *format.Request) error {
	r := reader{request: request}
	s := jsonscan.New(request.Body, jsonscan.MaxDepth)
	for key := range s.Members() {
		switch string(key) {
		case "contents":
			r.request.Layout.Conversation = s.Offset()
			r.prompt.Read(&s)
		case "systemInstruction", "system_instruction", "content":
			r.prompt.Read(&s)
		case "tools":
			r.prompt.ReadSchema(&s)
		case "model":
			r.readMention(&s)
		case "generateContentRequest", "generate_content_request":
			r.readInner(&s)
		case "requests":
			for range s.Elements() {
				r.readInner(&s)
			}
		case "continuationToken", "continuation_token":
			r.request.Previous = string(jsonscan.Unescape(s.Str()))
		case "generationConfig", "generation_config":
			r.readConfig(&s)
		}
	}
	r.request.Stream = request.Events
	r.request.Input = r.prompt.Tokens()
	r.request.Sealed = r.prompt.Sealed
	return s.End()
}

// readInner reads a request within a request, which has to name the same model as the path.
func (r *reader) readInner(s *jsonscan.Scanner) {
	for key := range s.Members() {
		if string(key) == "model" {
			r.readMention(s)
		} else {
			r.prompt.Read(s)
		}
	}
}

// readMention notes where the name of a model is, if it is that of the path's model.
func (r *reader) readMention(s *jsonscan.Scanner) {
	start := s.Offset()
	name := s.Str()
	if name == nil {
		return
	}
	layout := &r.request.Layout
	isPathModel := strings.TrimPrefix(string(jsonscan.Unescape(name)), namePrefix) == r.request.PathModel
	if isPathModel && len(layout.Mentions) < maxMentions {
		layout.Mentions = append(layout.Mentions, splice.Span{Start: start, End: s.Offset()})
	}
}

// readConfig reads generationConfig. It refuses a second one, or a second cap, because parsers disagree
// about which of two counts.
func (r *reader) readConfig(s *jsonscan.Scanner) {
	marks := &r.request.Layout.Marks
	if marks[configMark].Present() {
		s.Fail(`"generationConfig" is given a second time`)
		return
	}
	start := s.Offset()
	if s.Peek() == '{' {
		r.readSettings(s)
	} else {
		s.Skip()
	}
	marks[configMark] = splice.Span{Start: start, End: s.Offset()}
}

func (r *reader) readSettings(s *jsonscan.Scanner) {
	marks := &r.request.Layout.Marks
	for key := range s.Members() {
		switch string(key) {
		case "maxOutputTokens", "max_output_tokens":
			if marks[capMark].Present() {
				s.Fail(`"maxOutputTokens" is given a second time`)
			}
			start := s.Offset()
			r.request.Cap = max(s.Count(format.MaxCap), 0)
			r.request.LargestCap = r.request.Cap
			marks[capMark] = splice.Span{Start: start, End: s.Offset()}
		case "candidateCount", "candidate_count":
			r.request.Choices = s.Count(format.MaxChoices)
		}
	}
}
