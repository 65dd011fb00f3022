package host

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/weir/weir/internal/wire/gemini"
	"github.com/weir/weir/internal/wire/messages"
	"github.com/weir/weir/internal/wire/openai"
)

// Bedrock is two services, each with its own hosts and quotas. Their names are also those of their vendors.
const (
	runtimeService = "bedrock"
	mantleService  = "bedrock-mantle"
)

// bedrock is Amazon Bedrock. Its runtime takes Claude's calls in an envelope, and all else is plain.
type bedrock struct{}

func (bedrock) check(s Settings) (problems []Problem) {
	if !regionName.MatchString(s.Region) {
		problems = append(problems, Problem{"region", "must name an AWS region, as in us-east-1"})
	}
	if s.API == gemini.API {
		problems = append(problems, Problem{"api", "must be anthropic or openai on bedrock"})
	}
	return problems
}

func (bedrock) complete(s Settings) Settings {
	s.BaseURL = cmp.Or(s.BaseURL, "https://bedrock-runtime."+s.Region+".amazonaws.com")
	service := awsService(parse(s.BaseURL))
	s.Vendor = cmp.Or(s.Vendor, service)
	if hasPath(s.BaseURL) {
		s.API = cmp.Or(s.API, apiAt(s.BaseURL))
		return s
	}
	s.API = cmp.Or(s.API, messages.API)
	if s.API == openai.API || service == mantleService {
		s.BaseURL = withPath(s.BaseURL, plainPaths[s.API])
	}
	return s
}

// awsService returns the name under which requests to a base URL are signed. A private endpoint has that in
// the middle of its name. Behind any other name, only mantle has Anthropic's own path.
func awsService(base *url.URL) string {
	name := strings.ToLower(base.Host)
	switch {
	case strings.Contains(name, "bedrock-runtime"):
		return runtimeService
	case strings.Contains(name, mantleService), strings.HasSuffix(base.Path, plainPaths[messages.API]):
		return mantleService
	}
	return runtimeService
}

func (bedrock) envelope(Settings) envelope {
	return envelope{
		operations: []string{messages.Operation},
		path:       invokePath,
		enclose: func(_ Call, header http.Header, body []byte) []byte {
			// To Bedrock these two describe the model's own JSON, even when that comes in a stream.
			header.Set("Content-Type", "application/json")
			header.Set("Accept", "application/json")
			return messages.ForInvoke(header, body)
		},
	}
}

// invokePath escapes the model as AWS's SDKs do, colons and all. It may be an ARN, which has a slash too.
func invokePath(c Call) string {
	path := "/model/" + strings.ReplaceAll(url.PathEscape(c.Model), ":", "%3A")
	if c.Stream {
		return path + messages.InvokeStreamPath
	}
	return path + messages.InvokePath
}
