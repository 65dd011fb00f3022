package frame

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	oracle "github.com/tmaxmax/go-sse"
)

type event struct{ name, data string }

// collect feeds a stream to a Scanner in pieces, moving the buffer each time. It returns the events
// that have data, and the bytes left over.
func collect(stream string, piece int) (events []event, rest []byte) {
	var s Scanner
	for more := range slices.Chunk([]byte(stream), piece) {
		rest = slices.Concat(rest, more)
		for ev, n := s.Next(rest); n > 0; ev, n = s.Next(rest) {
			if ev.Data != nil {
				events = append(events, event{string(ev.Name), string(ev.Data)})
			}
			rest = rest[n:]
		}
	}
	return events, rest
}

var streams = []struct {
	name, stream string
	want         []event
	rest         string
}{
	{"LF", "event: a\ndata: 1\n\ndata: 2\n\n", []event{{"a", "1"}, {"", "2"}}, ""},
	{"CRLF", "event: a\r\ndata: 1\r\n\r\ndata: 2\r\n\r\n", []event{{"a", "1"}, {"", "2"}}, ""},
	{"CR", "event: a\rdata: 1\r\rdata: 2\r\r", []event{{"a", "1"}, {"", "2"}}, ""},
	{"mixed line ends", "data: 1\n\rdata: 2\r\n\n", []event{{"", "1"}, {"", "2"}}, ""},
	{"several data lines", "data: 1\ndata\ndata: 3\n\ndata: 4\ndata: 5\n\n", []event{{"", "1\n\n3"}, {"", "4\n5"}}, ""},
	{"empty data", "data\n\ndata:\n\n", []event{{}, {}}, ""},
	{"only one space is dropped", "data:1\n\ndata:  2\n\n", []event{{"", "1"}, {"", " 2"}}, ""},
	{"comments and blank lines", "\n\n: ping\n\n:\ndata: 1\nid: 7\nretry: 5\n\n", []event{{"", "1"}}, ""},
	{"byte-order mark", bom + "data: 1\n\n" + bom + "data: 2\n\n", []event{{"", "1"}}, ""},
	{"unfinished", "data: 1\n\ndata: 2\r\n", []event{{"", "1"}}, "data: 2\r\n"},
}

func TestNextAtEverySplit(t *testing.T) {
	for _, tt := range streams {
		for piece := 1; piece <= len(tt.stream); piece++ {
			if got, rest := collect(tt.stream, piece); !slices.Equal(got, tt.want) || string(rest) != tt.rest {
				t.Errorf("%s in pieces of %d: got %q and %q, want %q and %q", tt.name, piece, got, rest, tt.want, tt.rest)
			}
		}
	}
}

func TestBlocks(t *testing.T) {
	for _, tt := range []struct{ block, data, other string }{
		{": ping\n\n", "", ""},
		{"\n", "", ""},
		{"data: 1\r\n\r", "1", ""}, // not held back for the LF
		{"{\n\"error\": 1}\n\n", "", "{\n\"error\": 1}\n\n"},
	} {
		var s Scanner
		if ev, n := s.Next([]byte(tt.block)); n != len(tt.block) || string(ev.Data) != tt.data || string(ev.Other) != tt.other {
			t.Errorf("Next(%q) = %q, %d", tt.block, ev, n)
		}
	}
}

func TestRest(t *testing.T) {
	var s Scanner
	buf := []byte(bom + "event: a\ndata: [DONE]")
	if _, n := s.Next(buf); n != 0 {
		t.Fatalf("an unfinished block has length %d", n)
	}
	if ev := s.Rest(buf); string(ev.Name) != "a" || string(ev.Data) != "[DONE]" || ev.Other != nil {
		t.Errorf("Rest = %q", ev)
	}
}

// A blank line planted in bytes already searched would be found if they were searched again.
func TestNothingIsSearchedTwice(t *testing.T) {
	var s Scanner
	buf := []byte("data: " + strings.Repeat("x", 100))
	s.Next(buf)
	copy(buf[50:], "\n\n")
	if _, n := s.Next(append(buf, 'x')); n != 0 {
		t.Errorf("found a block of %d bytes", n)
	}
}

func TestHugeEvent(t *testing.T) {
	const size = 50 << 20
	stream := slices.Concat([]byte("data: "), bytes.Repeat([]byte("x"), size), []byte("\n\n"))
	var s Scanner
	for end := 0; end < len(stream); end += 4 << 10 {
		if _, n := s.Next(stream[:end]); n != 0 {
			t.Fatalf("a block after %d bytes", end)
		}
	}
	if ev, n := s.Next(stream); n != len(stream) || len(ev.Data) != size {
		t.Errorf("got %d bytes of data in a block of %d", len(ev.Data), n)
	}
}

func TestNextDoesNotAllocate(t *testing.T) {
	var s Scanner
	for _, block := range [][]byte{[]byte("event: a\ndata: 1\n\n"), []byte("data: 1\ndata: 2\n\n")} {
		if n := testing.AllocsPerRun(100, func() { s.Next(block) }); n != 0 {
			t.Errorf("%q: %v allocations", block, n)
		}
	}
}

func FuzzNext(f *testing.F) {
	for _, tt := range streams {
		f.Add(tt.stream, uint8(2))
	}
	f.Fuzz(func(t *testing.T, stream string, piece uint8) {
		// The oracle drops a byte-order mark even after blank lines, which the standard does not.
		if strings.HasPrefix(strings.TrimLeft(stream, "\r\n"), bom) && !strings.HasPrefix(stream, bom) {
			t.Skip()
		}
		var want []event
		for ev, err := range oracle.Read(strings.NewReader(stream), &oracle.ReadConfig{MaxEventSize: 1 << 24}) {
			if err != nil {
				t.Fatal(err)
			}
			want = append(want, event{ev.Type, ev.Data})
		}
		got, _ := collect(stream, int(piece)+1)
		empty := func(e event) bool { return e.data == "" } // the oracle gives the same for no data
		if got, want = slices.DeleteFunc(got, empty), slices.DeleteFunc(want, empty); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func BenchmarkNext(b *testing.B) {
	var s Scanner
	block := []byte("data: " + strings.Repeat("x", 250) + "\n\n")
	for b.Loop() {
		s.Next(block)
	}
}
