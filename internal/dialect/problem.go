package dialect

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// maxErrorBytes is how much of an error is examined. Some quote the whole request.
const maxErrorBytes = 64 << 10

// problem is a provider's error, out of whichever envelope it came in.
type problem struct {
	body    string
	object  gjson.Result // the error itself, if it is an object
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
}

// readProblem accepts anything: an object or an array of them, with the error under "error" or at the
// top, as an object or a string; or text that is not JSON at all.
func readProblem(body []byte) problem {
	p := problem{body: strings.TrimSpace(string(body[:min(len(body), maxErrorBytes)]))}
	if strings.IndexAny(p.body, `{["`) != 0 {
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
	inner := root.Get("error")
	if p.object = root; inner.IsObject() {
		p.object = inner
	}
	p.message = cmp.Or(p.object.Get("message").String(), inner.Str, root.Get("detail").String())
	for _, path := range namePaths {
		for _, v := range p.object.Get(path).Array() {
			if name := v.String(); name != "" && name != "error" {
				p.names = append(p.names, name)
			}
		}
	}
	return p
}

func (p *problem) named(name string) bool {
	return slices.ContainsFunc(p.names, func(n string) bool { return strings.EqualFold(n, name) })
}

var codeLike = regexp.MustCompile(`^[A-Za-z][\w.]{0,63}$`)

// code returns the most specific name that cannot be prose.
func (p *problem) code() string {
	if i := slices.IndexFunc(p.names, codeLike.MatchString); i >= 0 {
		return strings.Clone(p.names[i]) // so as not to keep the body alive
	}
	return ""
}

// quotas returns the ids of the Gemini quotas that were exceeded, as JSON.
func (p *problem) quotas() string {
	return p.object.Get("details.#.violations.#.quotaId").Raw
}

// opening returns as much of the message as is worth matching against patterns.
func (p *problem) opening() string { return p.message[:min(len(p.message), 2<<10)] }
