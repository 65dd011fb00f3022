package gateway

import (
	"net/http"

	"github.com/weir/weir/internal/dialect"
)

func asksForModels(r *http.Request) bool {
	return r.Method == http.MethodGet && (r.URL.Path == "/v1/models" || r.URL.Path == "/v1beta/models")
}

// listModels answers a request for the list of models, in the format of the caller's API.
func listModels(w http.ResponseWriter, api dialect.API, names []string) {
	if api == dialect.Gemini {
		writeJSON(w, http.StatusOK, geminiModelList(names))
		return
	}
	writeJSON(w, http.StatusOK, modelList(names))
}

// modelList has the fields of both OpenAI's list and Anthropic's, which are served at the same path.
func modelList(names []string) map[string]any {
	models := []map[string]any{}
	for _, name := range names {
		models = append(models, map[string]any{
			"id": name,
			// OpenAI's SDKs read these.
			"object":   "model",
			"created":  0,
			"owned_by": "weir",
			// Anthropic's read these.
			"type":         "model",
			"display_name": name,
		})
	}
	return map[string]any{"object": "list", "data": models, "has_more": false}
}

func geminiModelList(names []string) map[string]any {
	models := []map[string]any{}
	for _, name := range names {
		models = append(models, map[string]any{"name": "models/" + name})
	}
	return map[string]any{"models": models}
}
