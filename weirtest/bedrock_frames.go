package weirtest

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strings"
)

// A frame of Amazon's event stream is a prelude, headers, a payload, and a checksum of all three. The
// prelude is the frame's length, the headers' length, and a checksum of those two.
const (
	framesContentType = "application/vnd.amazon.eventstream"

	preludeBytes     = 12
	checksumBytes    = 4
	stringHeaderType = 7

	oversizedFrameBytes = 1 << 30
)

// bedrockFrames is the format of Bedrock's invoke. It is Anthropic's, with each event in a binary frame.
type bedrockFrames struct{ anthropicMessages }

func (f bedrockFrames) appendStart(b []byte, a *answer) []byte {
	return appendChunks(b, f.anthropicMessages.appendStart(nil, a))
}

func (f bedrockFrames) appendPiece(b []byte, a *answer, i int) []byte {
	return appendChunks(b, f.anthropicMessages.appendPiece(nil, a, i))
}

func (f bedrockFrames) appendFinish(b []byte, a *answer) []byte {
	return appendChunks(b, f.anthropicMessages.appendFinish(nil, a))
}

func (f bedrockFrames) appendSentinel(b []byte) []byte {
	return appendChunks(b, f.anthropicMessages.appendSentinel(nil))
}

// appendFailure appends an exception. Inside a stream, its name begins with a small letter.
func (bedrockFrames) appendFailure(b []byte, _ *answer, e apiError) []byte {
	name := bedrockException(e)
	headers := appendFrameHeader(nil, ":exception-type", strings.ToLower(name[:1])+name[1:])
	headers = appendFrameHeader(headers, ":content-type", "application/json")
	headers = appendFrameHeader(headers, ":message-type", "exception")
	return appendFrame(b, headers, bedrockInvoke{}.appendError(nil, e))
}

// appendChunks appends a frame for each of the server-sent events.
func appendChunks(b, events []byte) []byte {
	headers := appendFrameHeader(nil, ":event-type", "chunk")
	headers = appendFrameHeader(headers, ":content-type", "application/json")
	headers = appendFrameHeader(headers, ":message-type", "event")
	for line := range bytes.SplitSeq(events, []byte("\n")) {
		if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok {
			// Bedrock pads each chunk with a field p, which means nothing.
			payload := fmt.Appendf(nil, `{"bytes":"%s","p":"abcd"}`, base64.StdEncoding.EncodeToString(data))
			b = appendFrame(b, headers, payload)
		}
	}
	return b
}

// appendCorruptFrame appends a ping that has nothing wrong with it but its last checksum.
func appendCorruptFrame(b []byte) []byte {
	b = appendChunks(b, []byte(anthropicPing))
	b[len(b)-1]++
	return b
}

func appendFrame(b, headers, payload []byte) []byte {
	start := len(b)
	b = appendPrelude(b, preludeBytes+len(headers)+len(payload)+checksumBytes, len(headers))
	b = append(b, headers...)
	b = append(b, payload...)
	return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b[start:]))
}

func appendPrelude(b []byte, frameBytes, headerBytes int) []byte {
	start := len(b)
	b = binary.BigEndian.AppendUint32(b, uint32(frameBytes))
	b = binary.BigEndian.AppendUint32(b, uint32(headerBytes))
	return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b[start:]))
}

func appendFrameHeader(b []byte, name, value string) []byte {
	b = append(b, byte(len(name)))
	b = append(b, name...)
	b = append(b, stringHeaderType)
	b = binary.BigEndian.AppendUint16(b, uint16(len(value)))
	return append(b, value...)
}
