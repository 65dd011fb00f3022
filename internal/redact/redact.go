// Package redact keeps a provider's credentials from a caller, even if the provider echoes them.
package redact

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
)

// A short key, such as the placeholder that a local server takes, could be part of any text, so it is
// left alone. Errors echo keys far more often than answers do, and a wrong edit to one matters less.
const (
	shortestInError  = 8
	shortestInAnswer = 16
)

// Placeholder is what stands in a secret's place.
const Placeholder = "[redacted]"

// maxAdded is how many of the secrets that come and go are kept. That is several generations, so a
// call that began under an old one is still covered.
const maxAdded = 12

var secretHeader = regexp.MustCompile(`(?i)key|auth|token|secret`)

// Secrets are the credentials of one provider. The zero Secrets redact nothing.
type Secrets struct {
	fixed []secret
	// growing, if not nil, holds the fixed secrets and then the added ones. Copies share it.
	growing *atomic.Pointer[[]secret]
}

// SecretsOf returns a key, if it is not empty, and the values of the headers whose names suggest one.
func SecretsOf(key string, headers map[string]string) Secrets {
	var secrets []secret
	if key != "" {
		secrets = append(secrets, newSecret(key))
	}
	for name, value := range headers {
		if secretHeader.MatchString(name) {
			secrets = append(secrets, newSecret(strings.TrimPrefix(value, "Bearer ")))
		}
	}
	return Secrets{fixed: secrets}
}

// Growing returns the same secrets in a form that can be added to.
func (s Secrets) Growing() Secrets {
	growing := new(atomic.Pointer[[]secret])
	growing.Store(new(s.fixed))
	return Secrets{fixed: s.fixed, growing: growing}
}

// Add adds to growing secrets and to all their copies, and forgets the oldest that were added.
func (s Secrets) Add(secrets ...string) {
	for {
		old := s.growing.Load()
		added := slices.Clone((*old)[len(s.fixed):])
		for _, text := range secrets {
			added = slices.DeleteFunc(added, func(known secret) bool { return known.text == text })
			added = append(added, newSecret(text))
		}
		all := slices.Concat(s.fixed, added[max(0, len(added)-maxAdded):])
		if s.growing.CompareAndSwap(old, &all) {
			return
		}
	}
}

// Any reports whether there is a secret, or may come to be one.
func (s Secrets) Any() bool { return len(s.fixed) > 0 || s.growing != nil }

func (s Secrets) all() []secret {
	if s.growing == nil {
		return s.fixed
	}
	return *s.growing.Load()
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
	for _, secret := range s.all() {
		if len(secret.text) < shortestInError {
			continue
		}
		for name, values := range h {
			for _, value := range values {
				if len(value) >= len(secret.text) && secret.isInString(value) {
					delete(h, name)
				}
			}
		}
	}
}

func (s Secrets) replace(text []byte, shortest int) (clean []byte, changed bool) {
	for _, secret := range s.all() {
		if len(secret.text) >= shortest && secret.isIn(text) {
			text = secret.removeFrom(text)
			changed = true
		}
	}
	return text, changed
}
