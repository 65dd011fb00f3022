package dialect

import (
	"net/http"
	"strings"
)

var (
	keyHeaders = [...]string{"Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key"}
	// accountHeaders belong with a key. Beside another key they would leak, or have it refused.
	accountHeaders = [...]string{"Openai-Organization", "Openai-Project", "X-Goog-User-Project", "Cookie"}
)

// CallerKey returns the first credential in a request's headers, without "Bearer ", or "".
func CallerKey(h http.Header) string {
	for _, name := range keyHeaders {
		key := first(h, name)
		if scheme, token, _ := strings.Cut(key, " "); strings.EqualFold(scheme, "Bearer") {
			key = strings.TrimSpace(token)
		}
		if key != "" {
			return key
		}
	}
	return ""
}

// DropKeys removes the caller's credentials, and the headers that are bound to the caller's account.
func DropKeys(h http.Header) {
	for _, name := range keyHeaders {
		delete(h, name)
	}
	for _, name := range accountHeaders {
		delete(h, name)
	}
}
