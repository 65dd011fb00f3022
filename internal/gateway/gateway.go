// Package gateway serves a weir.Transport over HTTP, to programs in any language.
package gateway

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/dialect"
)

// New returns the gateway's handler for t, which was made from c.
func New(t *weir.Transport, c weir.Config) http.Handler {
	mux := http.NewServeMux()
	for _, prefix := range []string{"/v1/", "/v1beta/", "/openai/"} {
		mux.Handle(prefix, relay{t})
	}
	// With only "*" there is nothing to list, and the provider is asked.
	if names := modelNames(c); len(names) > 0 {
		mux.Handle("GET /v1/models", listModels(names))
	}
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, "ok") })
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, t.Snapshot()) })
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		refuse(w, r, http.StatusNotFound, "not_found", "nothing is served at this path; a client's base URL should end in /v1")
	})
	return mux
}

func modelNames(c weir.Config) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(c.Models)), maps.Keys(c.Routes))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "*" })
}

func listModels(names []string) http.HandlerFunc {
	type model struct {
		ID      string `json:"id"`
		Object  string `json:"object"`
		Created int    `json:"created"`
		OwnedBy string `json:"owned_by"`
	}
	list := struct {
		Object string  `json:"object"`
		Data   []model `json:"data"`
	}{Object: "list"}
	for _, name := range names {
		list.Data = append(list.Data, model{ID: name, Object: "model", OwnedBy: "weir"})
	}
	return func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, list) }
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v) // it fails only if the client has left
}

// refuse answers with an error in the caller's dialect.
func refuse(w http.ResponseWriter, r *http.Request, status int, code, message string) {
	w.Header().Set("X-Weir-Reason", code)
	writeJSON(w, status, json.RawMessage(dialect.Identify(r).ErrorBody(status, code, "weir: "+message)))
}
