// Package measure estimates the size of prompts and of answers from their JSON, with no tokenizer.
//
// It goes by the names of keys, which are much alike from one format to the next. What is under a key
// that it does not know counts as text, so a new format is measured tolerably before it is named here.
package measure

// BytesPerToken turns bytes of UTF-8 text into tokens. Scripts that need more bytes for a character also
// need more tokens, so one ratio serves for all: a Chinese character comes to three quarters of a token.
const BytesPerToken = 4

// MaxTokens is where counts of tokens are clamped, so that sums of a few of them fit in 32 bits.
const MaxTokens = 1 << 28

// Text is sampled in windows as long as one escape, so that each holds the start of at most one.
const (
	window     = len(`\u0000`)
	lookahead  = len(`u00`) // what is read after a backslash, which may be the last byte of a window
	minStride  = 8 * window
	maxSamples = 64
)

// Text estimates the length of JSON text once its \u escapes are decoded. Python writes all but ASCII
// that way.
func Text(b []byte) int {
	var sampled, saved int
	stride := max(minStride, len(b)/maxSamples)
	for at := 0; at+window+lookahead <= len(b); at += stride {
		sampled += window
		for i, c := range b[at : at+window] {
			if c != '\\' || b[at+i+1] != 'u' {
				continue
			}
			decoded := 3
			if b[at+i+2] == '0' && b[at+i+3] < '8' {
				decoded = 2 // UTF-8 needs only two bytes below U+0800.
			}
			saved += window - decoded
			break
		}
	}
	if saved == 0 {
		return len(b)
	}
	return len(b) - int(int64(len(b))*int64(saved)/int64(sampled))
}
