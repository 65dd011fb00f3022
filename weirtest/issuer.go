package weirtest

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
)

// sealLength is the number of hexadecimal digits in a seal.
const sealLength = 24

// thought is all that the model ever thinks.
const thought = "A tool can answer this."

// These are the things that an issuer vouches for. A token for one does not pass for another.
const (
	forThinking  = "thinking:" // followed by the text that is signed
	forGemini    = "thought signature"
	forEncrypted = "encrypted reasoning"
	forAccess    = "access token"
	forAWSSecret = "secret key:" // followed by the session token
	forStored    = "stored item"
	forUnstored  = "unstored item"
)

// An issuer makes signatures and ids that it can recognise later without remembering them. Each is a
// label followed by a seal, which is a hash of the label under a key that no other issuer has.
type issuer struct{ key string }

func newIssuer() issuer { return issuer{key: rand.Text()} }

// issue returns the label with its seal.
func (i issuer) issue(purpose, label string) string {
	mac := hmac.New(sha256.New, []byte(i.key))
	mac.Write([]byte(purpose + "\x00" + label))
	return label + hex.EncodeToString(mac.Sum(nil))[:sealLength]
}

// issued reports whether the token came from issue, for the same purpose.
func (i issuer) issued(purpose, token string) bool {
	return token == i.issue(purpose, labelOf(token))
}

// labelOf returns a token without its seal.
func labelOf(token string) string { return token[:max(len(token)-sealLength, 0)] }
