package host

import (
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
)

// This file is about requests that are not model calls, such as those for files or a list of models.

// versions are the first segments of the paths that the SDKs ask for.
var versions = []string{"v1", "v1beta", "openai"}

// belowVersion returns what follows the version in a path, cleaned, or "" if it has no version.
func belowVersion(requestPath string) string {
	clean := strings.TrimPrefix(path.Clean(requestPath), "/")
	version, below, _ := strings.Cut(clean, "/")
	if !slices.Contains(versions, version) {
		return ""
	}
	return below
}

// IsAPIPath reports whether a path could be that of something at a provider.
func IsAPIPath(requestPath string) bool { return belowVersion(requestPath) != "" }

// otherPath returns the path below the base URL that stands for a caller's path.
func (h *Host) otherPath(requestPath string) string {
	below := belowVersion(requestPath)
	// Azure's version comes second, so it may be both in the base URL and in what is left.
	if strings.HasSuffix(h.base.Path, "/v1") {
		below = strings.TrimPrefix(below, "v1/")
	}
	return "/" + below
}

// Allows reports whether a request that is not a model call may be sent. On the operator's credentials,
// it may only list the models or reach a path that the operator has named.
func (h *Host) Allows(r *http.Request) bool {
	if !h.secrets.Any() {
		return true
	}
	target := h.otherPath(r.URL.Path) + "/"
	isBelow := func(prefix string) bool {
		return strings.HasPrefix(target, strings.TrimSuffix(prefix, "/")+"/")
	}
	listsModels := r.Method == http.MethodGet && isBelow("/models") && !h.OnlyTakesModelCalls()
	return listsModels || slices.ContainsFunc(h.settings.Passthrough, isBelow)
}

// afterRedirect are the headers that may follow a redirect. A client above Weir drops only some kinds
// of key, and any other header may hold one: even Referer, in its query.
var afterRedirect = []string{"Accept", "Accept-Encoding", "Content-Type", "Range", "User-Agent"}

// DropForRedirect removes every header that could take a key to the target of a redirect.
func DropForRedirect(h http.Header) {
	maps.DeleteFunc(h, func(name string, _ []string) bool { return !slices.Contains(afterRedirect, name) })
}
