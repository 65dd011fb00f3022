package batch

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/weir/weir/internal/wire/jsonscan"
)

// checksum tells whether a request has changed. The output stores two for each row, so the ways that
// they are made are part of its format.
type checksum [8]byte

func (c checksum) String() string { return hex.EncodeToString(c[:]) }

// fingerprintOf is the same for every spelling of a request.
func fingerprintOf(url string, body []byte) checksum {
	if !canRespell(body) {
		return checksumOf(url, body)
	}
	return canonical.sum(url, body)
}

// checksumOf overlooks only spacing. It is what the first release stored, and needs in order to read an output.
func checksumOf(url string, body []byte) checksum {
	text := bytes.NewBufferString(url + "\n")
	if err := json.Compact(text, body); err != nil {
		text.Write(body)
	}
	return sumOf(text.Bytes())
}

// sum returns the checksumOf a request that is spelled so.
func (sp spelling) sum(url string, body []byte) checksum {
	text := make([]byte, 0, len(url)+1+len(body))
	text = append(text, url+"\n"...)
	return sumOf(sp.appendValue(text, nil, body))
}

func sumOf(text []byte) checksum {
	sum := sha256.Sum256(text)
	return checksum(sum[:])
}

// canRespell reports whether body is JSON that is not nested too deeply.
func canRespell(body []byte) bool {
	s := jsonscan.New(body, jsonscan.MaxDepth)
	s.Skip()
	return s.End() == nil
}
