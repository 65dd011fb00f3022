package frame

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
)

// This file reads and writes AWS's event stream. Each message in it is laid out so, with numbers big-endian:
//
//	total length (4) | headers' length (4) | CRC-32 of those (4) | headers | payload | CRC-32 of all before (4)
//
// and each header so:
//
//	name's length (1) | name | type (1) | value

// BinaryType is the media type of AWS's event stream.
const BinaryType = "application/vnd.amazon.eventstream"

const (
	lengthsSize  = 8
	checksumSize = 4
	preludeSize  = lengthsSize + checksumSize

	// A value of these two types has its length, in two bytes, in front.
	bytesType       = 6
	stringType      = 7
	valueLengthSize = 2
)

// valueSizes gives the size of a header's value by its type: true, false, the four integers, bytes, a
// string, a time and a UUID. For bytes and strings it is that of their length.
var valueSizes = [...]int{0, 0, 1, 2, 4, 8, valueLengthSize, valueLengthSize, 8, 16}

var (
	errChecksum = errors.New("a frame does not match its checksum")
	errLengths  = errors.New("a frame's lengths are impossible")
	errHeader   = errors.New("a frame has a header that cannot be read")
)

// Message is one frame of an event stream, with the headers that say what it is. A Message that has been
// read refers to the buffer that it is in.
type Message struct {
	Type          []byte // "event", "exception" or "error"
	EventType     []byte
	ExceptionType []byte
	ErrorCode     []byte
	ErrorMessage  []byte
	Payload       []byte
}

// header returns where the header of that name is kept, or nil if it is of no interest.
func (m *Message) header(name []byte) *[]byte {
	switch string(name) {
	case ":message-type":
		return &m.Type
	case ":event-type":
		return &m.EventType
	case ":exception-type":
		return &m.ExceptionType
	case ":error-code":
		return &m.ErrorCode
	case ":error-message":
		return &m.ErrorMessage
	}
	return nil
}

// NextMessage reads the message that begins buf. If n is more than len(buf), the message is not whole yet,
// and will be at least that long. Nothing is allocated, so the caller alone decides how much to wait for.
func NextMessage(buf []byte) (m Message, n int, err error) {
	if len(buf) < preludeSize {
		return Message{}, preludeSize, nil
	}
	if !endsInChecksum(buf[:preludeSize]) {
		return Message{}, 0, errChecksum
	}
	total := int64(binary.BigEndian.Uint32(buf))
	headersEnd := preludeSize + int64(binary.BigEndian.Uint32(buf[lengthsSize/2:]))
	if headersEnd+checksumSize > total || total > math.MaxInt32 {
		return Message{}, 0, errLengths
	}
	n = int(total)
	if n > len(buf) {
		return Message{}, n, nil
	}
	if !endsInChecksum(buf[:n]) {
		return Message{}, 0, errChecksum
	}
	if !m.readHeaders(buf[preludeSize:headersEnd]) {
		return Message{}, 0, errHeader
	}
	m.Payload = buf[headersEnd : n-checksumSize]
	return m, n, nil
}

func endsInChecksum(b []byte) bool {
	end := len(b) - checksumSize
	return crc32.ChecksumIEEE(b[:end]) == binary.BigEndian.Uint32(b[end:])
}

// readHeaders notes the strings that are of interest, and reports whether all the headers are sound.
func (m *Message) readHeaders(b []byte) bool {
	for len(b) > 0 {
		nameEnd := 1 + int(b[0])
		if nameEnd >= len(b) || int(b[nameEnd]) >= len(valueSizes) {
			return false
		}
		name, valueType := b[1:nameEnd], b[nameEnd]
		b = b[nameEnd+1:]

		size := valueSizes[valueType]
		if hasLength := valueType == bytesType || valueType == stringType; hasLength && size <= len(b) {
			size += int(binary.BigEndian.Uint16(b))
		}
		if size > len(b) {
			return false
		}
		if field := m.header(name); field != nil && valueType == stringType {
			*field = b[valueLengthSize:size]
		}
		b = b[size:]
	}
	return true
}

// Exception returns the message by which a stream fails. The name is short, and the payload is JSON.
func Exception(name string, payload []byte) []byte {
	headers := appendHeader(nil, ":message-type", "exception")
	headers = appendHeader(headers, ":exception-type", name)
	headers = appendHeader(headers, ":content-type", "application/json")

	b := binary.BigEndian.AppendUint32(nil, uint32(preludeSize+len(headers)+len(payload)+checksumSize))
	b = binary.BigEndian.AppendUint32(b, uint32(len(headers)))
	b = appendChecksum(b)
	b = append(b, headers...)
	b = append(b, payload...)
	return appendChecksum(b)
}

func appendHeader(b []byte, name, value string) []byte {
	b = append(b, byte(len(name)))
	b = append(b, name...)
	b = append(b, stringType)
	b = binary.BigEndian.AppendUint16(b, uint16(len(value)))
	return append(b, value...)
}

func appendChecksum(b []byte) []byte { return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b)) }
