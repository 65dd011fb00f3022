package batch

import (
	"cmp"
	"encoding/hex"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/wire/jsonscan"
)

const (
	// Every order of a request's members is tried if it has at most this many.
	maxReordered = 6
	// searchBudget bounds the bytes that are respelled in vain, which is a few seconds' work.
	searchBudget = 64 << 20
	// maxSpellingsKept bounds the spellings that are remembered for having fitted a row.
	maxSpellingsKept = 16
)

// oldChecksums judges the results that have no fingerprint.
//
// Such a result holds the checksum of its request as it was then spelled. If the input has been saved
// again, that spelling is lost, but programs have only a few. A row is unchanged if any of them gives the
// checksum. That is proof, so no change is overlooked, but a rare spelling may be taken for a change.
type oldChecksums struct {
	job       *Job
	unchanged map[idDigest]checksum // nil until it is first needed, since it takes a reading of both files
}

// match reports whether the input still has the request that r answers.
func (o *oldChecksums) match(r *result) (bool, error) {
	if o.unchanged == nil {
		if err := o.load(); err != nil {
			return false, err
		}
	}
	sum, found := o.unchanged[digestOf(r.CustomID)]
	return found && sum.String() == r.Weir.Checksum, nil
}

// load gathers the checksums from the output, and strikes out those whose rows have changed.
func (o *oldChecksums) load() error {
	o.unchanged = map[idDigest]checksum{}
	for l, err := range readFrom(o.job.Output, o.job.resultLines) {
		if err != nil {
			return err
		}
		r, _ := decodeResult(l.text) // readOutput reports a line that is no result.
		sum, _ := hex.DecodeString(r.Weir.Checksum)
		if r.Weir.Fingerprint == "" && len(sum) == len(checksum{}) {
			o.unchanged[digestOf(r.CustomID)] = checksum(sum)
		}
	}

	search := spellingSearch{usual: usualSpellings(), budget: searchBudget}
	for r, err := range o.job.rows() {
		if err != nil {
			return err
		}
		digest := digestOf(r.id)
		if sum, found := o.unchanged[digest]; found && !search.finds(r, sum) {
			delete(o.unchanged, digest)
		}
	}
	return nil
}

// spellingSearch looks for the spellings that rows once had. One program most likely wrote them all, so
// what has fitted one row is tried first for the next.
type spellingSearch struct {
	usual  []spelling
	fitted []spelling // the latest first
	budget int        // what is left of searchBudget
}

// finds reports whether some spelling of r has that checksum.
func (s *spellingSearch) finds(r *row, sum checksum) bool {
	if checksumOf(r.url, r.body) == sum {
		return true
	}
	if !canRespell(r.body) {
		return false
	}
	fits := func(sp spelling) bool { return sp.sum(r.url, r.body) == sum }
	if slices.ContainsFunc(s.fitted, fits) {
		return true
	}
	for keys := range keyOrders(r.body) {
		for _, sp := range s.usual {
			if s.budget <= 0 {
				return false
			}
			sp.order = leading(keys, sp.order)
			if fits(sp) {
				kept := s.fitted[:min(len(s.fitted), maxSpellingsKept-1)]
				s.fitted = slices.Insert(kept, 0, sp)
				return true
			}
			s.budget -= len(r.body)
		}
	}
	return false
}

// keyOrders yields keys that a request may have begun with: the likeliest, and then all of its own in every order.
func keyOrders(body []byte) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		if !yield(nil) || !yield([]string{"model", "messages", "input"}) {
			return
		}
		var keys []string
		s := jsonscan.New(body, jsonscan.MaxDepth)
		for key := range s.Members() {
			keys = append(keys, string(key))
		}
		if len(keys) <= maxReordered {
			permute(keys, 0, yield)
		}
	}
}

// permute yields every order of keys that leaves the first few where they are, until yield returns false.
func permute(keys []string, fixed int, yield func([]string) bool) bool {
	if fixed == len(keys) {
		return yield(keys)
	}
	for i := fixed; i < len(keys); i++ {
		next := slices.Clone(keys)
		next[fixed], next[i] = next[i], next[fixed]
		if !permute(next, fixed+1, yield) {
			return false
		}
	}
	return true
}

// leading puts the members with these keys first, in that order, and leaves the others to rest.
func leading(keys []string, rest func(a, b member) int) func(a, b member) int {
	rank := func(m member) int {
		if i := slices.Index(keys, string(m.key)); i >= 0 {
			return i
		}
		return len(keys)
	}
	return func(a, b member) int { return cmp.Or(rank(a)-rank(b), rest(a, b)) }
}

// usualSpellings returns the ways in which common programs write a request.
func usualSpellings() []spelling {
	asTheyAre := func(_, _ member) int { return 0 }
	orders := []func(a, b member) int{asTheyAre, byKey, leading([]string{"role", "type"}, asTheyAre)}
	escapes := []func(r rune) bool{
		escapesNothing,                       // JavaScript and jq
		func(r rune) bool { return r > '~' }, // Python
		func(r rune) bool { return r >= utf8.RuneSelf || r == '/' },             // PHP and pandas
		func(r rune) bool { return strings.ContainsRune("<>&\u2028\u2029", r) }, // Go and Rails
	}
	numbers := []func(key []byte, text string) string{
		func(_ []byte, text string) string { return text },
		func(_ []byte, text string) string { return strings.TrimSuffix(text, ".0") },
		withPoint,
	}
	var all []spelling
	for _, order := range orders {
		for _, escape := range escapes {
			for _, number := range numbers {
				all = append(all, spelling{order, escape, number})
			}
		}
	}
	return all
}

// withPoint writes the settings that are not counts as Python writes a float.
func withPoint(key []byte, text string) string {
	isFloat := slices.Contains([]string{"temperature", "top_p", "frequency_penalty", "presence_penalty"}, string(key))
	if isFloat && !strings.ContainsAny(text, ".eE") {
		return text + ".0"
	}
	return text
}
