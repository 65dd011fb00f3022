package gateway

import (
	"encoding/json"
	"net/http"

	"github.com/weir/weir/internal/wire"
)

func asksForModels(r *http.Request) bool {
	return r.Method == http.MethodGet && (r.URL.Path == "/v1/models" || r.URL.Path == "/v1beta/models")
}

// listModels answers a request for the list of models, in the format of the caller's API.
func listModels(w http.ResponseWriter, r *http.Request, names []string) {
	writeJSON(w, http.StatusOK, json.RawMessage(wire.Identify(r).ModelList(names)))
}
