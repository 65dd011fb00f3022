package gateway

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/internal/wire/named"
)

// These bound the asking of a provider for its description of a model.
const (
	describeTimeout = 3 * time.Second
	maxDescription  = 1 << 20
)

func asksForModels(r *http.Request) bool {
	return r.Method == http.MethodGet && (r.URL.Path == "/v1/models" || r.URL.Path == "/v1beta/models")
}

// listModels answers a request for the list of models, in the format of the caller's API.
func listModels(w http.ResponseWriter, r *http.Request, names []string) {
	writeJSON(w, http.StatusOK, json.RawMessage(wire.Identify(r).ModelList(names)))
}

// retrievedModel returns the name whose description r asks for, if it is in the client's list, or "".
func retrievedModel(r *http.Request, s *settings, client string) string {
	if r.Method != http.MethodGet {
		return ""
	}
	request := named.FromURL(r)
	if !request.Retrieves {
		return ""
	}
	names := s.modelsFor(client)
	return request.Model(func(name string) bool { return slices.Contains(names, name) })
}

// describeModel answers a request for one listed name. A provider that knows the model by that name
// has more to tell than the list does, such as its limits, so it is asked first.
func (g *Gateway) describeModel(w http.ResponseWriter, out *http.Request, s *settings, name string) {
	endpoint := wire.Identify(out)
	description := named.Describe(endpoint, name)
	m, isModel := s.Models[name]
	if isModel && (m.Name == "" || m.Name == name) {
		if theirs := g.fetchDescription(out); named.IsDescription(endpoint, theirs) {
			description = theirs
		}
	}
	writeJSON(w, http.StatusOK, json.RawMessage(description))
}

// fetchDescription returns the provider's answer to out, or nil if it has none to give in good time.
func (g *Gateway) fetchDescription(out *http.Request) []byte {
	ctx, cancel := context.WithTimeout(out.Context(), describeTimeout)
	defer cancel()
	out = out.Clone(ctx)
	out.Header.Del("Accept-Encoding")
	resp, err := g.engine.RoundTrip(out)
	if err != nil {
		return nil
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxDescription))
	if err != nil || resp.StatusCode != http.StatusOK {
		return nil
	}
	return body
}
