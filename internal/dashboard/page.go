package dashboard

import (
	"embed"
	"io/fs"
	"net/http"
)

//go:embed static
var static embed.FS

// Page serves the page at / and its files, which load nothing from elsewhere.
func Page() http.Handler {
	files, _ := fs.Sub(static, "static") // It fails only for a malformed name.
	server := http.FileServerFS(files)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		server.ServeHTTP(w, r)
	})
}

// Patterns returns those of an [http.ServeMux] that match the page and its files, and nothing else.
func Patterns() []string {
	patterns := []string{"GET /{$}"}
	entries, _ := static.ReadDir("static") // It is embedded, and so cannot be missing.
	for _, entry := range entries {
		switch {
		case entry.IsDir():
			patterns = append(patterns, "GET /"+entry.Name()+"/")
		case entry.Name() != "index.html":
			patterns = append(patterns, "GET /"+entry.Name())
		}
	}
	return patterns
}
