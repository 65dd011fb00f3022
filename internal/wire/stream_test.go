package wire

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/wire/chat"
)

func TestAStreamsBufferGrowsOnlyWhenReadsFillIt(t *testing.T) {
	const event = `data: {"choices":[{"index":0,"delta":{"content":"word "}}]}` + "\n\n"
	for _, c := range []struct {
		name     string
		readSize int
		want     int
	}{
		{"an event at a time", len(event), bufferSize},
		{"faster than it is read", 1 << 20, busySize},
	} {
		request, _ := greeting(t, chat.Format{}, true)
		s := newStream(request, &Target{}, http.Header{})
		sent := strings.Repeat(event, 1000)
		var got []byte
		for rest := sent; rest != ""; {
			n := copy(s.Space(), rest[:min(len(rest), c.readSize)])
			rest = rest[n:]
			if f := s.Received(n, time.Time{}); f != nil {
				t.Fatalf("%s: %v", c.name, f)
			}
			got = append(got, s.Ready()...)
			s.Take(len(s.Ready()))
		}
		if string(got) != sent || s.Size() != c.want {
			t.Errorf("%s: relayed %d of %d bytes in a buffer of %d, want one of %d", c.name, len(got), len(sent), s.Size(), c.want)
		}
	}
}
