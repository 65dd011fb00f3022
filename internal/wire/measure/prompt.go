package measure

import "github.com/weir/weir/internal/wire/jsonscan"

// The guesses, in tokens, for the parts of a prompt whose length on the wire says little of their cost.
const (
	framingTokens   = 3 // what a chat template adds around a message
	imageTokens     = 1000
	audioTokens     = 500
	fileTokens      = 2000 // a document, a video, or an image that might be either
	encryptedTokens = 500
	signatureTokens = 1
)

// Prompt adds up the parts of one request's prompt, as if all were text. The zero Prompt is empty.
type Prompt struct {
	// ResultIsImage says that in this format the key "result" holds an image that the model made earlier.
	ResultIsImage bool
	// Sealed is set once a part has held signed or encrypted reasoning.
	Sealed bool

	bytes int
}

// Tokens returns the estimate for all that has been read.
func (p *Prompt) Tokens() int { return min((p.bytes+BytesPerToken-1)/BytesPerToken, MaxTokens) }

// Read adds messages, content parts or embedding inputs.
func (p *Prompt) Read(s *jsonscan.Scanner) { p.bytes += p.valueSize(s) }

// ReadSchema adds a value of which the model reads the keys too, such as the definitions of tools.
func (p *Prompt) ReadSchema(s *jsonscan.Scanner) { p.bytes += Text(s.Skip()) }

func (p *Prompt) valueSize(s *jsonscan.Scanner) (size int) {
	switch c := s.Peek(); c {
	case '"':
		return Text(s.Str())
	case '[':
		for range s.Elements() {
			size += p.valueSize(s)
		}
	case '{':
		for key := range s.Members() {
			size += p.memberSize(key, s)
		}
	default:
		s.Skip()
		if jsonscan.IsDigit(c) {
			return BytesPerToken // A number is input that is already a token.
		}
	}
	return size
}

// memberSize returns the size of the value under key. It leaves the value unread if it guesses.
func (p *Prompt) memberSize(key []byte, s *jsonscan.Scanner) int {
	if isNull := s.Peek() == 'n'; isNull {
		return 0
	}
	switch string(key) {
	case "type":
		return 0
	case "role":
		return framingTokens * BytesPerToken
	case "input", "args", "response":
		return Text(s.Skip()) // This is a tool's own JSON, whose keys mean nothing here.
	case "source":
		if s.Peek() == '{' {
			return p.sourceSize(s)
		}
	case "image_url", "inlineData", "inline_data":
		return imageTokens * BytesPerToken
	case "result":
		if p.ResultIsImage {
			return imageTokens * BytesPerToken
		}
	case "input_audio", "audio_url", "audio":
		return audioTokens * BytesPerToken
	case "file", "file_data", "file_url", "file_id", "video_url", "fileData":
		return fileTokens * BytesPerToken
	case "encrypted_content":
		p.Sealed = true
		return encryptedTokens * BytesPerToken
	case "signature", "thoughtSignature", "thought_signature":
		p.Sealed = true
		return signatureTokens * BytesPerToken
	}
	return p.valueSize(s)
}

// sourceSize reads the source of an image or a document for Anthropic, which may be plain text.
func (p *Prompt) sourceSize(s *jsonscan.Scanner) (size int) {
	var kind []byte
	for key := range s.Members() {
		if string(key) == "type" {
			kind = s.Str()
		} else {
			size += p.valueSize(s)
		}
	}
	if string(kind) == "text" || string(kind) == "content" {
		return size
	}
	return fileTokens * BytesPerToken
}
