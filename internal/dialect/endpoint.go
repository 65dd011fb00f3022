package dialect

import (
	"net/http"
	"strings"
)

var endpoints = [...]Endpoint{
	{OpenAI, Chat, "/chat/completions"},
	{OpenAI, Responses, "/responses"},
	{OpenAI, Embeddings, "/embeddings"},
}

// Identify says what a request is for. It goes by the end of the path, because every provider puts
// something different in front.
func Identify(method, path string) Endpoint {
	if method == http.MethodPost {
		path = strings.TrimRight(path, "/")
		for _, e := range endpoints {
			if strings.HasSuffix(path, e.Path) {
				return e
			}
		}
	}
	return Endpoint{API: OpenAI, Op: Other}
}
