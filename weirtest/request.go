package weirtest

import (
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	bytesPerToken    = 4
	attachmentTokens = 765 // what OpenAI charges for a square image in high detail
	maxDepth         = 32  // JSON that is nested deeper than this is not counted
)

// request is what the provider needs to know of a request, in any wire format.
type request struct {
	format        format
	model         string
	stream        bool // If it is set, format is a streamFormat.
	free          bool // It is not a model call, so it takes no time and no quota.
	inputOnly     bool // It is a model call with no output tokens, as for embeddings.
	inputTokens   int  // as countTokens counts them
	outputCap     int  // zero if there is none
	offer         toolOffer
	wantsThinking bool // It asks for reasoning.

	// check finds what else is wrong with the body. It is nil if the endpoint has no further rules.
	check func(checker, gjson.Result) *apiError
}

// isFramed reports whether the answer is a stream of binary frames.
func (r request) isFramed() bool {
	_, hasFrames := r.format.(bedrockFrames)
	return hasFrames && r.stream
}

// bearerToken returns the key in a request's Authorization header.
func bearerToken(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

// countTokens counts a token for every four bytes of text in the values, and a flat rate for an
// attachment. The count is at least 1.
func countTokens(values ...gjson.Result) int {
	n := 0
	for _, v := range values {
		n += textBytes(v, maxDepth)
	}
	return max((n+bytesPerToken-1)/bytesPerToken, 1)
}

// textBytes adds up the lengths of the strings in v, down to so many levels.
func textBytes(v gjson.Result, depth int) int {
	if v.Type != gjson.JSON || depth == 0 {
		return len(v.Str)
	}
	n := 0
	for key, value := range v.ForEach {
		switch key.Str {
		case "role", "type":
			// These are the structure of a prompt, not its text.
		case "image_url", "input_audio", "file_data", "source", "inlineData":
			n += attachmentTokens * bytesPerToken
		default:
			n += textBytes(value, depth-1)
		}
	}
	return n
}

// outputCap returns the first of the named fields that is above zero, or zero if none is.
func outputCap(doc gjson.Result, names ...string) int {
	for _, name := range names {
		if n := int(doc.Get(name).Int()); n > 0 {
			return n
		}
	}
	return 0
}
