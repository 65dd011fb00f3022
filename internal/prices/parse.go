package prices

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"unique"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/jsonscan"
)

const (
	// MaxPerMillion is the most dollars that a million tokens may cost, so that no cost overflows.
	MaxPerMillion = 10_000
	// maxPrices bounds the prices of one entry, which every attempt goes through.
	maxPrices = 256

	// legendKey is that of the entry which explains the format, and has prices of zero.
	legendKey     = "sample_spec"
	byteOrderMark = "\uFEFF"
)

// Parse reads a list, one entry at a time. An entry that is odd has a Flaw, and spoils no other.
func Parse(r io.Reader) (*List, error) {
	text := bufio.NewReader(r)
	if start, _ := text.Peek(len(byteOrderMark)); string(start) == byteOrderMark {
		_, _ = text.Discard(len(start)) // They have been read already.
	}
	d := json.NewDecoder(text)
	first, err := d.Token()
	switch {
	case errors.Is(err, io.EOF):
		return nil, errors.New("it is empty")
	case err != nil:
		return nil, notJSON(d, err)
	case first != json.Delim('{'):
		return nil, errors.New("it must be a JSON object with an entry for each model, as LiteLLM's list is")
	}

	list, err := readEntries(d)
	if err != nil {
		return nil, notJSON(d, err)
	}
	if _, err := d.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("it goes on after the end of its JSON object")
	}
	for _, e := range list.entries {
		if e.Priced() || e.MaxInput > 0 {
			return list, nil
		}
	}
	return nil, errors.New("no entry has input_cost_per_token and output_cost_per_token, as those of LiteLLM's list do")
}

func notJSON(d *json.Decoder, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("it is cut short")
	}
	return fmt.Errorf("it is not valid JSON after byte %d: %w", d.InputOffset(), err)
}

// readEntries reads the members of an object, and its end.
func readEntries(d *json.Decoder) (*List, error) {
	list := &List{entries: map[string]*Entry{}}
	var text json.RawMessage // One buffer serves all entries.
	var r entryReader
	for d.More() {
		token, err := d.Token()
		if err != nil {
			return nil, err
		}
		if err := d.Decode(&text); err != nil {
			return nil, err
		}
		if key, _ := token.(string); key != legendKey {
			list.entries[key] = r.read(key, text)
		}
	}
	_, err := d.Token()
	return list, err
}

// entryReader gathers the facts of one entry after another.
type entryReader struct {
	entry       *Entry
	prices      []price
	isEmbedding bool
	// chargesOtherwise says that something which is not a token of text has a price, such as a second of audio.
	chargesOtherwise bool
}

func (r *entryReader) read(key string, text []byte) *Entry {
	e := &Entry{Key: key}
	*r = entryReader{entry: e, prices: r.prices[:0]}
	s := jsonscan.New(text, jsonscan.MaxDepth)
	for field := range s.Members() {
		switch string(field) {
		case "litellm_provider":
			e.seller = unique.Make(string(s.Str())).Value() // Thousands of entries share a few names.
		case "mode":
			r.isEmbedding = string(s.Str()) == "embedding"
		case "max_input_tokens":
			e.MaxInput = max(s.Count(format.MaxTokens), 0)
		case "tiered_pricing":
			for range s.Elements() {
				r.readRange(&s)
			}
		default:
			r.readPrice(field, &s)
		}
	}

	// A price for more input than the model takes shows that it can be made to take more.
	if slices.ContainsFunc(r.prices, func(p price) bool { return int(p.above) >= e.MaxInput }) {
		e.MaxInput = 0
	}
	if s.End() != nil {
		e.Flaw = "it is not an object of prices"
	}
	e.Flaw = cmp.Or(e.Flaw, r.shortcoming())
	if e.Priced() {
		e.prices = slices.Clone(r.prices)
	}
	return e
}

// shortcoming says why sound prices do not amount to a price for the model, or returns "".
func (r *entryReader) shortcoming() string {
	hasBase := func(kind Kind) bool {
		return slices.ContainsFunc(r.prices, func(p price) bool { return p.kind == kind && p.tier == format.Standard && p.above == 0 })
	}
	switch {
	case !hasBase(Input):
		return "it has no input_cost_per_token"
	case !hasBase(Output) && !r.isEmbedding:
		return "it has no output_cost_per_token"
	case allZero(r.prices) && r.chargesOtherwise:
		return "it charges for something other than tokens"
	case len(r.prices) > maxPrices:
		return "it has too many prices"
	}
	return ""
}

// readRange reads an object whose prices are for the lengths of input in its "range".
func (r *entryReader) readRange(s *jsonscan.Scanner) {
	first := len(r.prices)
	from := jsonscan.Absent
	for field := range s.Members() {
		if string(field) != "range" {
			r.readPrice(field, s)
			continue
		}
		for i := range s.Elements() {
			if i == 0 {
				from = s.Count(format.MaxTokens)
			}
		}
	}
	for i := first; i < len(r.prices); i++ {
		if from == jsonscan.Absent {
			r.entry.Flaw = "its tiered_pricing lacks a range"
		}
		r.prices[i].above = int32(max(from, 0))
	}
}

// readPrice reads the value of a field, if that is a price.
func (r *entryReader) readPrice(field []byte, s *jsonscan.Scanner) {
	if !bytes.Contains(field, []byte("cost")) || s.Peek() == 'n' {
		return
	}
	text := s.Skip()
	p, isOfTokens := priceNamed(field)
	if !isOfTokens {
		r.chargesOtherwise = r.chargesOtherwise || !isZero(text)
		return
	}
	const million = 1e6
	dollars, err := strconv.ParseFloat(string(text), 64)
	if err != nil || dollars < 0 || dollars > MaxPerMillion/million {
		r.entry.Flaw = fmt.Sprintf("its %s is not a number from 0 to %v", field, MaxPerMillion/million)
		return
	}
	p.steps = Steps(dollars)
	r.prices = append(r.prices, p)
}

// isZero reports whether a JSON value is the number zero.
func isZero(text []byte) bool {
	if len(text) == 0 || text[0] != '0' {
		return false
	}
	n, err := strconv.ParseFloat(string(text), 64)
	return err == nil && n == 0
}

// priceNamed returns what a field is the price of. Its name is a stem and any suffixes, in any order.
func priceNamed(field []byte) (p price, ok bool) {
	rest := field
	cut := func(text string) (found bool) {
		rest, found = bytes.CutPrefix(rest, []byte(text))
		return found
	}
	switch {
	case cut("input_cost_per_token"):
		p.kind = Input
	case cut("output_cost_per_token"):
		p.kind = Output
	case cut("cache_read_input_token_cost"):
		p.kind = CacheRead
	case cut("cache_creation_input_token_cost"):
		p.kind = CacheWrite
	default:
		return price{}, false
	}

	p.tier = format.Standard
	for len(rest) > 0 {
		switch {
		case cut("_priority"):
			p.tier = format.Priority
		case cut("_flex"):
			p.tier = format.Flex
		case p.kind == CacheWrite && cut("_above_1hr"):
			p.kind = CacheWrite1h
		case cut("_above_"):
			digits, after, isLength := bytes.Cut(rest, []byte("k_tokens"))
			thousands, err := strconv.ParseUint(string(digits), 10, 16)
			if !isLength || err != nil {
				return price{}, false
			}
			p.above = int32(thousands) * 1000
			rest = after
		default:
			return price{}, false // It is for something that no call gets, such as a provider's batches.
		}
	}
	return p, true
}
