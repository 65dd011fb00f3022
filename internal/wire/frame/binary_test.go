package frame

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/aws/smithy-go/eventstream"
)

// sealed returns a message with sound lengths and checksums around any headers.
func sealed(headers, payload []byte) []byte {
	b := binary.BigEndian.AppendUint32(nil, uint32(preludeSize+len(headers)+len(payload)+checksumSize))
	b = appendChecksum(binary.BigEndian.AppendUint32(b, uint32(len(headers))))
	return appendChecksum(slices.Concat(b, headers, payload))
}

// FuzzNextMessage holds the reader to the answers of AWS's own decoder.
func FuzzNextMessage(f *testing.F) {
	var everyType bytes.Buffer
	err := eventstream.EncodeHeaders(&everyType, eventstream.Headers{
		{Name: "a", Value: eventstream.BoolValue(true)},
		{Name: "b", Value: eventstream.BoolValue(false)},
		{Name: "c", Value: eventstream.Int8Value(1)},
		{Name: "d", Value: eventstream.Int16Value(1)},
		{Name: "e", Value: eventstream.Int32Value(1)},
		{Name: "f", Value: eventstream.Int64Value(1)},
		{Name: "g", Value: eventstream.BytesValue("bytes")},
		{Name: "h", Value: eventstream.TimestampValue(time.Unix(1, 0))},
		{Name: "i", Value: eventstream.UUIDValue{}},
		{Name: ":message-type", Value: eventstream.StringValue("event")},
	})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(everyType.Bytes(), []byte(`{"bytes":"e30="}`))
	f.Add(appendHeader(nil, ":error-code", "x"), []byte{})
	f.Add([]byte{1, 'a', 10}, []byte{})
	f.Add([]byte{1, 'a', stringType, 0, 9, 'x'}, []byte{})

	f.Fuzz(func(t *testing.T, headers, payload []byte) {
		whole := sealed(headers, payload)
		got, n, err := NextMessage(whole)
		want, theirErr := eventstream.NewDecoder().Decode(bytes.NewReader(whole), nil)
		if err != nil {
			// AWS's decoder takes a header that is cut off between two of its parts for the end of the headers.
			if theirErr == nil && !isCutHeader(headers) {
				t.Fatalf("refused what AWS reads: %v", err)
			}
			return
		}
		if theirErr != nil || n != len(whole) || !bytes.Equal(got.Payload, want.Payload) {
			t.Fatalf("read %d of %d bytes as %q; AWS has %q, %v", n, len(whole), got.Payload, want.Payload, theirErr)
		}
		for _, h := range want.Headers {
			text, isText := h.Value.(eventstream.StringValue)
			if field := got.header([]byte(h.Name)); field != nil && isText && string(*field) != string(text) {
				t.Errorf("%s is %q, and to AWS %q", h.Name, *field, text)
			}
		}
	})
}

// isCutHeader reports whether more bytes would make the headers sound.
func isCutHeader(headers []byte) bool {
	// Zeros complete any part, and then read as whole headers of two bytes each.
	padded := append(slices.Clone(headers), make([]byte, 1<<16+2)...)
	return new(Message).readHeaders(padded) || new(Message).readHeaders(padded[:len(padded)-1])
}

func TestAWSReadsAnException(t *testing.T) {
	m, err := eventstream.NewDecoder().Decode(bytes.NewReader(Exception("throttlingException", []byte("{}"))), nil)
	if err != nil {
		t.Fatal(err)
	}
	kind, name := m.Headers.Get(":message-type").String(), m.Headers.Get(":exception-type").String()
	if kind != "exception" || name != "throttlingException" || string(m.Payload) != "{}" {
		t.Errorf("got %+v", m)
	}
}

func TestDamagedMessages(t *testing.T) {
	whole := Exception("throttlingException", []byte("{}"))
	for i := range whole {
		if _, n, err := NextMessage(whole[:i]); err != nil || n <= i || n > len(whole) {
			t.Errorf("cut at %d: awaits %d bytes, %v", i, n, err)
		}
		flipped := slices.Clone(whole)
		flipped[i] ^= 1
		if _, _, err := NextMessage(flipped); err == nil {
			t.Errorf("a wrong bit in byte %d went unseen", i)
		}
	}
	for _, lengths := range [][2]uint32{{0, 0}, {15, 0}, {16, 1}, {100, 1<<32 - 1}, {1<<32 - 1, 0}} {
		prelude := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, lengths[0]), lengths[1])
		if _, _, err := NextMessage(appendChecksum(prelude)); err == nil {
			t.Errorf("the lengths %v were taken", lengths)
		}
	}
}
