package named

import (
	"encoding/json"
	"mime"
	"net/url"
	"strings"

	"github.com/weir/weir/internal/wire/jsonscan"
	"github.com/weir/weir/internal/wire/splice"
)

const (
	formType    = "multipart/form-data"
	encodedType = "application/x-www-form-urlencoded"
	// maxMentions bounds how many of a body's names are noted. An honest body has one.
	maxMentions = 16
)

// mention is one place where a body names a model.
type mention struct {
	at     splice.Span
	name   string
	quoted bool // it is a JSON string
}

// MayNameInBody reports whether the body is of a kind that is worth reading for a name.
func (r *Request) MayNameInBody() bool {
	if r.upload {
		return false
	}
	mediaType, _, _ := mime.ParseMediaType(r.contentType)
	switch mediaType {
	case formType, "application/json":
		return true
	case "", "text/plain", encodedType:
		return true // This is how fetch and curl label JSON unless they are told better.
	}
	return strings.HasSuffix(mediaType, "+json")
}

// ReadBody notes the names in a body or, unless whole is set, in the start of one. A body that makes no
// sense is no error: the provider is the judge of that.
func (r *Request) ReadBody(body []byte, whole bool) {
	r.unseen = !whole
	mediaType, parameters, _ := mime.ParseMediaType(r.contentType)
	switch {
	case len(body) == 0:
	case mediaType == formType:
		r.readForm(body, parameters["boundary"])
	case mediaType == encodedType:
		r.readJSON(body)
		// A server that believes the label would find its own fields in the same bytes.
		fields, _ := url.ParseQuery(string(body))
		r.unseen = r.unseen || fields.Has(field)
	default:
		r.readJSON(body)
	}
}

func (r *Request) readJSON(body []byte) {
	s := jsonscan.New(body, jsonscan.MaxDepth)
	for key := range s.Members() {
		// Servers written in Go take a key in any case.
		if !strings.EqualFold(string(jsonscan.Unescape(key)), field) {
			continue
		}
		start := s.Offset()
		text := s.Skip()
		var name string
		if json.Unmarshal(text, &name) != nil {
			r.unseen = true
			continue
		}
		r.note(mention{at: splice.Span{Start: start, End: start + len(text)}, name: name, quoted: true})
	}
	if s.End() != nil {
		r.unseen = true
	}
}

func (r *Request) note(m mention) {
	if len(r.mentions) == maxMentions {
		r.unseen = true
		return
	}
	r.mentions = append(r.mentions, m)
}

// RenameBody returns what ReadBody was given with model in place of asked, which Model returned. The
// pieces share memory with body.
func (r *Request) RenameBody(body []byte, asked, model string) [][]byte {
	var edits splice.List
	for _, m := range r.mentions {
		name := model
		if m.name == resourcePrefix+asked {
			name = resourcePrefix + model
		}
		if name == m.name {
			continue
		}
		if m.quoted {
			name = jsonscan.Quote(name)
		}
		edits = edits.Replace(m.at, name)
	}
	return edits.Apply(body)
}
