package config

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// digestPrefix begins an entry of a client's keys that is the digest of a key, and not the key itself.
const digestPrefix = "sha256:"

// KeyDigest is the hash of an API key. Keys are compared by their digests, so that the time which a
// comparison takes says nothing about them, and so that a file need not hold them.
type KeyDigest [sha256.Size]byte

// DigestOf returns the digest of a key. Whatever a caller presents goes through it, so presenting a
// digest in place of its key opens nothing.
func DigestOf(key string) KeyDigest { return sha256.Sum256([]byte(key)) }

// ClientsByKey returns the name of the client that has each key.
func (f File) ClientsByKey() map[KeyDigest]string {
	names := map[KeyDigest]string{}
	for name, client := range f.Clients {
		for _, key := range client.readKeys(name) {
			if key.err == nil {
				names[key.digest] = name
			}
		}
	}
	return names
}

// clientKey is one of a client's keys, or what is wrong with the way that it is written.
type clientKey struct {
	path   []string
	digest KeyDigest
	err    error // never quotes the key
}

// readKeys returns all the keys of the client, which has that name.
func (c Client) readKeys(name string) []clientKey {
	var keys []clientKey
	if c.Key != "" {
		key := clientKey{path: []string{"clients", name, "key"}}
		key.digest, key.err = readKey(c.Key)
		keys = append(keys, key)
	}
	for i, text := range c.Keys {
		key := clientKey{path: []string{"clients", name, "keys", strconv.Itoa(i)}}
		if looksLikeDigest(text) {
			key.digest, key.err = readDigest(text)
		} else {
			key.digest, key.err = readKey(text)
		}
		keys = append(keys, key)
	}
	return keys
}

// looksLikeDigest is lenient, because a digest that was mistaken for a key would itself let a caller in.
func looksLikeDigest(text string) bool {
	return strings.HasPrefix(strings.ToLower(text), digestPrefix)
}

func readKey(key string) (KeyDigest, error) {
	switch {
	case key == "":
		return KeyDigest{}, errors.New("must not be empty")
	case strings.TrimSpace(key) != key:
		return KeyDigest{}, errors.New("must not begin or end with a space or a line break")
	}
	return DigestOf(key), nil
}

func readDigest(text string) (KeyDigest, error) {
	sum, err := hex.DecodeString(text[len(digestPrefix):])
	if err != nil || len(sum) != sha256.Size {
		return KeyDigest{}, errors.New(`must have 64 hexadecimal digits after "sha256:", and nothing else`)
	}
	// These are what printf and echo make of a variable that is not set. The first would admit every
	// caller who sends no key.
	digest := KeyDigest(sum)
	if digest == DigestOf("") || digest == DigestOf("\n") {
		return KeyDigest{}, errors.New("is the digest of an empty key")
	}
	return digest, nil
}

// validateClients lets a client repeat a key of its own, as it may while one is being rotated.
func (f File) validateClients() (found findings) {
	// usedAs describes each key that has been seen, in words that do not give it away. The names are
	// sorted so that a repeated key is always blamed on the same client.
	usedAs := map[KeyDigest]string{DigestOf(f.AdminKey): "admin_key"}
	for _, name := range slices.Sorted(maps.Keys(f.Clients)) {
		keys := f.Clients[name].readKeys(name)
		if len(keys) == 0 {
			found.add("is required, unless keys lists some", "clients", name, "key")
		}
		own := fmt.Sprintf("that of %q", name)
		for _, key := range keys {
			other, used := usedAs[key.digest]
			switch {
			case key.err != nil:
				found.add(key.err.Error(), key.path...)
			case used && other != own:
				found.add("is the same as "+other, key.path...)
			default:
				usedAs[key.digest] = own
			}
		}
	}
	return found
}

// keyWarnings names the settings that seem to hold a digest, but take their text as the key itself.
func (f File) keyWarnings() []string {
	const literal = " looks like a digest, but is taken as the key itself; only a client's keys may hold digests"
	var warnings []string
	if looksLikeDigest(f.AdminKey) {
		warnings = append(warnings, "admin_key"+literal)
	}
	for name, client := range f.Clients {
		if looksLikeDigest(client.Key) {
			warnings = append(warnings, fmt.Sprintf("the key of client %q", name)+literal)
		}
	}
	return warnings
}
