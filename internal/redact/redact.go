// Package redact keeps a provider's credentials from a caller, even if the provider echoes them.
package redact

import (
	"bytes"
	"net/http"
	"regexp"
	"strings"
)

// A short key, such as the placeholder that a local server takes, could be part of any text, so it is
// left alone. Errors echo keys far more often than answers do, and a wrong edit to one matters less.
const (
	shortestInError  = 8
	shortestInAnswer = 16
)

const placeholder = "[redacted]"

var secretHeader = regexp.MustCompile(`(?i)key|auth|token|secret`)

// Secrets are the credentials of one provider. The zero Secrets redact nothing.
type Secrets [][]byte

// SecretsOf returns a key, if it is not empty, and the values of the headers whose names suggest one.
func SecretsOf(key string, headers map[string]string) Secrets {
	var secrets Secrets
	if key != "" {
		secrets = append(secrets, []byte(key))
	}
	for name, value := range headers {
		if secretHeader.MatchString(name) {
			secrets = append(secrets, []byte(strings.TrimPrefix(value, "Bearer ")))
		}
	}
	return secrets
}

// FromAnswer returns part of an answer as it is, or a changed copy if it holds a secret.
func (s Secrets) FromAnswer(text []byte) (clean []byte, changed bool) {
	return s.replace(text, shortestInAnswer)
}

// FromError returns the text of an error without the secrets.
func (s Secrets) FromError(text []byte) []byte {
	clean, _ := s.replace(text, shortestInError)
	return clean
}

// FromHeader deletes the headers that hold a secret.
func (s Secrets) FromHeader(h http.Header) {
	for _, secret := range s {
		if len(secret) < shortestInError {
			continue
		}
		for name, values := range h {
			for _, value := range values {
				if len(value) >= len(secret) && strings.Contains(value, string(secret)) {
					delete(h, name)
				}
			}
		}
	}
}

func (s Secrets) replace(text []byte, shortest int) (clean []byte, changed bool) {
	for _, secret := range s {
		if len(secret) >= shortest && bytes.Contains(text, secret) {
			text = bytes.ReplaceAll(text, secret, []byte(placeholder))
			changed = true
		}
	}
	return text, changed
}
