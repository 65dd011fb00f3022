package host

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/gemini"
	"github.com/weir/weir/internal/wire/messages"
	"github.com/weir/weir/internal/wire/openai"
)

// vertex is Google's Vertex AI. It has Claude and Gemini below their publishers, and a plain endpoint for
// OpenAI's chat.
type vertex struct{}

// projectName matches a project's ID, which may have a domain in front, or its number.
var projectName = regexp.MustCompile(`^[a-z0-9][a-z0-9.:-]*$`)

func (vertex) check(s Settings) (problems []Problem) {
	if hasPath(s.BaseURL) {
		return nil // The path has the project and the location.
	}
	if s.API == "" {
		problems = append(problems, Problem{"api", "is required on vertex: anthropic for Claude, gemini or openai"})
	}
	if !regionName.MatchString(s.Region) {
		problems = append(problems, Problem{"region", "must name a Vertex location, as in global or us-east5"})
	}
	if !projectName.MatchString(s.Project) {
		problems = append(problems, Problem{"project", "must be the ID or the number of a Google Cloud project, as in acme-prod"})
	}
	return problems
}

func (vertex) complete(s Settings) Settings {
	s.BaseURL = cmp.Or(s.BaseURL, "https://"+vertexHost(s.Region))
	if s.API == openai.API && !hasPath(s.BaseURL) {
		s.BaseURL = withPath(s.BaseURL, locationPath(s)+"/endpoints/openapi")
	}
	return s
}

func vertexHost(location string) string {
	switch location {
	case "global":
		return "aiplatform.googleapis.com"
	case "us", "eu":
		return "aiplatform." + location + ".rep.googleapis.com"
	}
	return location + "-aiplatform.googleapis.com"
}

func locationPath(s Settings) string { return "/v1/projects/" + s.Project + "/locations/" + s.Region }

func (vertex) envelope(s Settings) envelope {
	if s.API == gemini.API {
		return envelope{
			root:       locationPath(s) + "/publishers/google",
			operations: []string{gemini.Operation, format.CountOperation},
			path:       func(c Call) string { return c.Endpoint.PathFor(url.PathEscape(c.Model)) },
		}
	}
	return envelope{
		root:       locationPath(s) + "/publishers/anthropic",
		operations: []string{messages.Operation, format.CountOperation},
		path:       rawPredictPath,
		enclose: func(c Call, header http.Header, body []byte) []byte {
			return messages.ForRawPredict(c.Endpoint, header, body)
		},
	}
}

func rawPredictPath(c Call) string {
	switch {
	case c.Endpoint.CountsTokens():
		return "/models/" + messages.CountingModel + messages.RawPredictPath
	case c.Stream:
		return "/models/" + url.PathEscape(c.Model) + messages.StreamRawPredictPath
	}
	return "/models/" + url.PathEscape(c.Model) + messages.RawPredictPath
}

// ProjectIn returns the part of a path at Vertex that names a project and a location, or "". Each such pair
// has quotas of its own, though one host and one key may serve many.
func ProjectIn(path string) string {
	start := strings.Index(path, "/projects/")
	if start < 0 {
		return ""
	}
	return projectPath.FindString(path[start:])
}

var projectPath = regexp.MustCompile(`^/projects/[^/]+/locations/[^/]+`)
