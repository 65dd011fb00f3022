// Package named finds the model in a request that is not a model call, such as one for speech, and puts
// another name in its place. Such a request has no format here: all but the name is left unread.
//
// The name may be in the path, in a JSON object or a multipart form, or in the query. The first of those
// places to have one decides. Renaming writes to all of them, so a server that looks elsewhere cannot be
// led to another model.
package named

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const (
	// field is what a body and a query call the model.
	field = "model"
	// resourcePrefix comes before a model's name in Gemini's bodies.
	resourcePrefix = "models/"
)

// Request is where one request names its model. It is made by [FromURL] and completed by
// [Request.ReadBody], and does not change after that.
type Request struct {
	Path

	inQuery     string
	contentType string
	mentions    []mention // in the body
	// unseen says that some of the body has not been understood, and so might name another model.
	unseen bool
}

// FromURL returns what r says of its model without its body.
func FromURL(r *http.Request) *Request {
	return &Request{
		Path:        readPath(r.Method, r.URL),
		inQuery:     r.URL.Query().Get(field),
		contentType: r.Header.Get("Content-Type"),
		unseen:      r.Body != nil && r.Body != http.NoBody,
	}
}

// Model returns the name in the request, if listed accepts it, and otherwise "".
func (r *Request) Model(listed func(string) bool) string {
	name := r.name()
	for _, spelling := range []string{name, strings.TrimPrefix(name, resourcePrefix)} {
		if listed(spelling) {
			return spelling
		}
	}
	return ""
}

// HasName reports whether a name has been found, listed or not.
func (r *Request) HasName() bool { return r.name() != "" }

func (r *Request) name() string {
	var inBody string
	if len(r.mentions) > 0 {
		inBody = r.mentions[len(r.mentions)-1].name // Of repeated fields, most servers take the last.
	}
	return cmp.Or(r.inPath, inBody, r.inQuery)
}

// OnlyUsesModel reports whether the request is certain to do nothing but use the model that it names.
func (r *Request) OnlyUsesModel() bool {
	urlDecides := r.Method != "" || slices.Contains(namedInQuery, r.Ending) && r.inQuery != ""
	return r.Inference && (urlDecides || !r.unseen)
}

// RenameURL returns u with another model in its path and its query. It does not change u.
func (r *Request) RenameURL(u *url.URL, model string) *url.URL {
	renamed := *u
	if r.inPath != "" && r.inPath != model {
		renamed.Path = r.before + model + r.after
		renamed.RawPath = ""
	}
	parameters := strings.Split(u.RawQuery, "&")
	for i, parameter := range parameters {
		key, _, _ := strings.Cut(parameter, "=")
		values, _ := url.ParseQuery(parameter) // What cannot be parsed is left as it is.
		if values.Has(field) && values.Get(field) != model {
			parameters[i] = key + "=" + url.QueryEscape(model)
		}
	}
	renamed.RawQuery = strings.Join(parameters, "&")
	return &renamed
}
