package host

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/messages"
	"github.com/weir/weir/internal/wire/openai"
)

// A cloud is a platform that serves other makers' models. Each has a file of its own, and a row in clouds.
//
// A base URL with a path is a plain endpoint of its API, even on a cloud. Without a path, the cloud either
// supplies that of a plain endpoint, or takes its calls in an envelope.
type cloud interface {
	// check returns what is wrong with settings that have no defaults yet.
	check(s Settings) []Problem
	// complete fills in the API and the base URL, and the vendor if the host's name does not tell it.
	complete(s Settings) Settings
	// envelope returns that of complete settings whose base URL has no path.
	envelope(s Settings) envelope
}

var clouds = map[string]cloud{"bedrock": bedrock{}, "vertex": vertex{}, "azure": azure{}}

// An envelope is a cloud's own way of taking the calls of a format: at other paths, and perhaps with some
// of the request moved between its path, header and body. The zero envelope is that of a plain endpoint.
type envelope struct {
	// root is the path below which everything is.
	root string
	// operations are the only model calls that it takes.
	operations []string
	// path returns the escaped path of a model call, below root.
	path func(c Call) string
	// enclose returns the body to send in place of the format's, and changes the header to suit. It is nil
	// if both go as they are, and then so does the query.
	enclose func(c Call, header http.Header, body []byte) []byte
}

// Problem is what is wrong with one of a provider's settings.
type Problem struct {
	// Setting is its key in the configuration.
	Setting string
	Text    string
}

// Clouds returns the name of every cloud.
func Clouds() []string { return slices.Sorted(maps.Keys(clouds)) }

// Check returns what is wrong with the way in which s names its cloud. Its base URL is empty or valid.
func Check(s Settings) []Problem {
	var problems []Problem
	if s.Cloud == "" && s.Region != "" {
		problems = append(problems, Problem{"region", "has no effect without cloud"})
	}
	if s.Cloud != "vertex" && s.Project != "" {
		problems = append(problems, Problem{"project", "has no effect without cloud: vertex"})
	}
	if c := clouds[s.Cloud]; c != nil {
		problems = append(problems, c.check(s)...)
		// The clouds' consoles show this URL as Anthropic's SDKs take it, without the version.
		if strings.HasSuffix(parse(s.BaseURL).Path, "/anthropic") {
			problems = append(problems, Problem{"base_url", "must have no path, or that of a plain endpoint with its version, as in /anthropic/v1"})
		}
	}
	return problems
}

// regionName matches what can stand in the name of a host.
var regionName = regexp.MustCompile(`^[a-z]+(-[a-z0-9]+)*$`)

// Complete returns valid settings with the defaults of their API, base URL and vendor. Completing them again
// changes nothing.
func Complete(s Settings) Settings {
	if c := clouds[s.Cloud]; c != nil {
		s = c.complete(s)
	}
	api, vendor := recognize(s.BaseURL, s.API)
	s.API = cmp.Or(s.API, api)
	s.Vendor = cmp.Or(s.Vendor, vendor)
	return s
}

// The paths at which more than one cloud has a plain endpoint.
var plainPaths = map[format.API]string{openai.API: "/openai/v1", messages.API: "/anthropic/v1"}

func hasPath(baseURL string) bool { return parse(baseURL).Path != "" }

// withPath returns a base URL that has no path with this one.
func withPath(baseURL, path string) string {
	base := parse(baseURL)
	base.Path = path
	return base.String()
}

// apiAt returns the API of a cloud's plain endpoint.
func apiAt(baseURL string) format.API {
	if strings.HasSuffix(parse(baseURL).Path, plainPaths[messages.API]) {
		return messages.API
	}
	return openai.API
}

// placeOnCloud gives a new host its envelope, if it has one.
func (h *Host) placeOnCloud() {
	c := clouds[h.settings.Cloud]
	if c == nil || h.base.Path != "" {
		return
	}
	h.envelope = c.envelope(h.settings)
	h.base.Path = h.envelope.root
}

func (h *Host) hasEnvelope() bool { return h.envelope.path != nil }

// Operations returns the only model calls of its API that the server takes, or nil if it is a plain endpoint.
func (h *Host) Operations() []string { return h.envelope.operations }

// OnlyTakesModelCalls reports whether the server has none of the other paths of its API's maker.
func (h *Host) OnlyTakesModelCalls() bool { return h.envelope.enclose != nil }

// locateInEnvelope makes u, a copy of the base URL with the caller's query, that of a model call.
func (h *Host) locateInEnvelope(u *url.URL, c Call) {
	u.RawPath = u.EscapedPath() + h.envelope.path(c)
	u.Path, _ = url.PathUnescape(u.RawPath) // Both parts have just been escaped.
	if h.envelope.enclose != nil {
		u.RawQuery = h.base.RawQuery // Google refuses a parameter that it does not know, such as beta=true.
	}
}

// Enclose returns the body of a model call as the server takes it, in pieces. The header is the one that
// Prepare has made, and may be changed to suit.
func (h *Host) Enclose(c Call, header http.Header, body [][]byte) [][]byte {
	if h.envelope.enclose == nil {
		return body
	}
	return [][]byte{h.envelope.enclose(c, header, bytes.Join(body, nil))}
}
