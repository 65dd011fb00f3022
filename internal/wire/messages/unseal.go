package messages

import (
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/jsonscan"
	"github.com/weir/weir/internal/wire/splice"
)

// Unseal implements ir.Unsealer. It takes out all thinking, since each block is bound to those before it.
// A message that holds nothing else goes with it, and the API reads that message's neighbours as one.
func (Format) Unseal(body []byte, _ *ir.Target) (unsealed []byte, field string) {
	var cuts splice.List
	s := format.ScanPayload(body)
	for key := range s.Members() {
		if string(key) != "messages" {
			continue
		}
		var messages sieve
		for range s.Elements() {
			start := s.Offset()
			blocks := siftBlocks(&s)
			skipUnread(&s, start)
			onlyThinking := len(blocks.cuts) > 0 && !blocks.keptAny
			messages.sift(start, s.Offset(), onlyThinking)
			if !onlyThinking {
				cuts = append(cuts, blocks.cuts...)
			}
		}
		cuts = append(cuts, messages.cuts...)
	}
	if s.End() != nil || len(cuts) == 0 {
		return body, ""
	}
	return edited(body, cuts), "content: thinking"
}

// siftBlocks reads a message, and sifts the thinking out of its content.
func siftBlocks(s *jsonscan.Scanner) (blocks sieve) {
	for key := range s.Members() {
		if string(key) != "content" {
			continue
		}
		blocks = sieve{}
		for range s.Elements() {
			start := s.Offset()
			sealed := isThinking(s)
			skipUnread(s, start)
			blocks.sift(start, s.Offset(), sealed)
		}
	}
	return blocks
}

func isThinking(s *jsonscan.Scanner) bool {
	var kind string
	for key := range s.Members() {
		if string(key) == "type" {
			kind = ir.Text(s.Str()).String()
		}
	}
	return kind == "thinking" || kind == "redacted_thinking"
}

// skipUnread moves past an element that began at start, if that was not an object and so has not been read.
func skipUnread(s *jsonscan.Scanner, start int) {
	if s.Offset() == start {
		s.Skip()
	}
}

// sieve gathers the cuts that take some elements out of an array, with their commas.
type sieve struct {
	cuts    splice.List
	keptAny bool
	end     int // of the element before, or zero
}

// sift is told of each element in turn.
func (v *sieve) sift(start, end int, remove bool) {
	// The comma in front of an element stays only if that element does, and an earlier one has.
	if v.end > 0 && (remove || !v.keptAny) {
		v.cuts = v.cuts.Replace(splice.Span{Start: v.end, End: start}, "")
	}
	if remove {
		v.cuts = v.cuts.Replace(splice.Span{Start: start, End: end}, "")
	}
	v.keptAny = v.keptAny || !remove
	v.end = end
}
