package fault

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/errcode"
)

const (
	// maxErrorBytes is how much of an error is examined. Some quote the whole request.
	maxErrorBytes = 64 << 10
	// maxOpeningBytes is how much of its message is worth matching against patterns.
	maxOpeningBytes = 2 << 10
)

// Problem is a provider's error, out of whichever envelope it came in. It holds a copy of the text,
// and any of its parts may be missing.
type Problem struct {
	// Object is the error itself, if that is a JSON object.
	Object gjson.Result

	body    string
	message string
	names   []string // its codes and types, the most specific first
}

// namePaths is where providers put the short names of an error, the most specific first.
var namePaths = [...]string{
	"details.error_code",    // Anthropic
	"details.#.reason",      // Gemini
	"metadata.error_type",   // OpenRouter
	"code",                  // a string, a number or null
	"type",                  // at times wrong where the code is right
	"status",                // Gemini, Azure
	"innererror.code",       // Azure
	"metadata.limit_source", // OpenRouter
	"__type",                // AWS
}

// codeLike matches a name that cannot be prose, and so cannot quote a prompt.
var codeLike = regexp.MustCompile(`^[A-Za-z][\w.]{0,63}$`)

// ReadProblem accepts anything: an object or an array of them, with the error under "error" or at the
// top, as an object or a string; or text that is not JSON at all.
func ReadProblem(body []byte) Problem {
	body = body[:min(len(body), maxErrorBytes)]
	p := Problem{body: strings.TrimSpace(string(body))}
	looksLikeJSON := strings.IndexAny(p.body, `{["`) == 0
	if !looksLikeJSON {
		p.message = p.body
		return p
	}
	root := gjson.Parse(p.body)
	if root.IsArray() {
		root = root.Get("0")
	}
	if !root.IsObject() {
		p.message = root.Str
		return p
	}
	p.Object = root
	inner := root.Get("error")
	if inner.IsObject() {
		p.Object = inner
	}
	p.message = cmp.Or(p.Object.Get("message").String(), inner.Str, root.Get("detail").String(), root.Get("Message").Str)
	for _, path := range namePaths {
		for _, v := range p.Object.Get(path).Array() {
			if name := v.String(); name != "" && name != "error" {
				p.names = append(p.names, name)
			}
		}
	}
	return p
}

// ReadReply is ReadProblem for an HTTP error, which AWS names in a header. The name may have a namespace in
// front, and a URL behind.
func ReadReply(h http.Header, body []byte) Problem {
	p := ReadProblem(body)
	name, _, _ := strings.Cut(h.Get("X-Amzn-Errortype"), ":")
	name = name[strings.LastIndexByte(name, '#')+1:]
	if name != "" {
		p.names = slices.Insert(p.names, 0, name)
	}
	return p
}

// Verbatim returns the provider's own error object if it is valid JSON and has a message to show.
// Otherwise it returns nil.
func (p *Problem) Verbatim() json.RawMessage {
	raw := []byte(p.Object.Raw)
	if p.Object.Get("message").String() == "" || !json.Valid(raw) {
		return nil
	}
	return raw
}

// Summary returns the error's code and message, with stand-ins for those that it lacks.
func (p *Problem) Summary() (code, message string) {
	return cmp.Or(p.code(), errcode.UpstreamFailed), cmp.Or(p.message, NoReason)
}

// named reports whether name is one of the error's names, in any letter case.
func (p *Problem) named(name string) bool {
	return slices.ContainsFunc(p.names, func(n string) bool { return strings.EqualFold(n, name) })
}

// code returns the most specific name that cannot be prose, or "".
func (p *Problem) code() string {
	i := slices.IndexFunc(p.names, codeLike.MatchString)
	if i < 0 {
		return ""
	}
	return strings.Clone(p.names[i]) // The name itself would keep the whole body alive.
}

// quotas returns the ids of the Gemini quotas that were exceeded, as JSON.
func (p *Problem) quotas() string {
	return p.Object.Get("details.#.violations.#.quotaId").Raw
}

// opening returns the start of the message.
func (p *Problem) opening() string { return p.message[:min(len(p.message), maxOpeningBytes)] }
