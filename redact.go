package weir

import (
	"bytes"
	"net/http"
	"regexp"
	"strings"
)

// A short key, such as the placeholder that a local server takes, could be part of any text. Errors
// echo keys far more often than answers do, and matter less.
const shortestInError, shortestInAnswer = 8, 16

var (
	redacted     = []byte("[redacted]")
	secretHeader = regexp.MustCompile(`(?i)key|auth|token|secret`)
)

// secrets are a provider's credentials, which must not reach a caller even if the provider echoes them.
type secrets [][]byte

func secretsOf(p Provider) (s secrets) {
	if p.APIKey != "" {
		s = append(s, []byte(p.APIKey))
	}
	for name, value := range p.Headers {
		if secretHeader.MatchString(name) {
			s = append(s, []byte(strings.TrimPrefix(value, "Bearer ")))
		}
	}
	return s
}

// without returns b, or a copy of it if a secret has to be taken out.
func (s secrets) without(b []byte, shortest int) (clean []byte, changed bool) {
	for _, secret := range s {
		if len(secret) >= shortest && bytes.Contains(b, secret) {
			b, changed = bytes.ReplaceAll(b, secret, redacted), true
		}
	}
	return b, changed
}

func (s secrets) redactHeader(h http.Header) {
	for _, secret := range s {
		for name, values := range h {
			for _, v := range values {
				if len(secret) >= shortestInError && len(v) >= len(secret) && strings.Contains(v, string(secret)) {
					delete(h, name)
				}
			}
		}
	}
}

func (s secrets) redact(f *failure) {
	f.Body, _ = s.without(f.Body, shortestInError)
	code, _ := s.without([]byte(f.Code), shortestInError)
	f.Code = string(code)
}
