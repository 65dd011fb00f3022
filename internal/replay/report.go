package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/weir/weir"
)

// report prints each miss as it is found, and the totals at the end.
type report struct {
	out io.Writer

	recordings int
	unnamed    int // requests that were given a model's name
	overcached int // replies that state more cached tokens than their prompt has

	intact score // good replies that arrived byte for byte
	cuts   score // cut replies that did not look whole
	counts score // good replies whose tokens were counted right
	cached score // those of them that have cached tokens
	bad    score // replies of status 200 that are no answer, and were not taken for one
}

type score struct{ passed, tried int }

func (s *score) add(passed bool) {
	s.tried++
	if passed {
		s.passed++
	}
}

func (s *score) String() string { return fmt.Sprintf("%d of %d", s.passed, s.tried) }

func (p *report) check(s *stage, r *recording) error {
	p.recordings++
	if r.Status != http.StatusOK {
		return nil
	}
	if r.lacksModel() {
		p.unnamed++
		r.Request = strings.Replace(r.Request, "{", `{"model":"unnamed",`, 1)
	}
	got, err := s.play(*r)
	if err != nil {
		return fmt.Errorf("%s: %w", r.File, err)
	}
	want := read(r.API, r.Body)
	if !want.isGood() {
		p.note(&p.bad, got.event.Verdict != weir.OK, r, "no answer, but taken for one")
		return nil
	}

	intact := got.status == r.Status && got.body == r.Body && !got.broken && got.event.Verdict == weir.OK
	p.note(&p.intact, intact, r, fmt.Sprintf("not intact: status %d, %s %s", got.status, got.event.Verdict, got.event.Cause))
	if !intact {
		return nil
	}
	p.checkTokens(r, got.event.Usage, want.tokens)
	return p.checkCuts(s, r, want.cuts)
}

func (p *report) checkTokens(r *recording, u weir.Usage, stated tokens) {
	want := stated.withinPrompt()
	if want != stated {
		p.overcached++
	}
	if want == (tokens{}) {
		return // The provider gave no counts, so the gateway has only its estimate.
	}
	got := tokens{
		Prompt:     int64(u.Input + u.CacheRead + u.CacheWrite),
		CacheRead:  int64(u.CacheRead),
		CacheWrite: int64(u.CacheWrite),
		Output:     int64(u.Output),
	}
	agree := got == want && !u.Estimated
	p.note(&p.counts, agree, r, fmt.Sprintf("counted %+v, not %+v", got, want))
	if want.CacheRead+want.CacheWrite > 0 {
		p.cached.add(agree)
	}
}

func (p *report) checkCuts(s *stage, r *recording, lengths []int) error {
	for _, length := range lengths {
		cut := *r
		cut.Body = r.Body[:length]
		got, err := s.play(cut)
		if err != nil {
			return fmt.Errorf("%s: %w", r.File, err)
		}
		callerKnows := got.status != http.StatusOK || got.broken || read(r.API, got.body).failed
		noticed := callerKnows && got.event.Verdict != weir.OK
		p.note(&p.cuts, noticed, r, fmt.Sprintf("looks whole when cut to %d of %d bytes", length, len(r.Body)))
	}
	return nil
}

func (p *report) note(s *score, passed bool, r *recording, miss string) {
	s.add(passed)
	if !passed {
		fmt.Fprintf(p.out, "%s: %s\n", r.File, miss)
	}
}

func (p *report) finish() error {
	fmt.Fprintf(p.out, "recordings: %d\n", p.recordings)
	fmt.Fprintf(p.out, "requests that were given the model's name that the gateway requires: %d\n", p.unnamed)
	fmt.Fprintf(p.out, "replies whose cached tokens were cut down to their prompt: %d\n", p.overcached)
	fmt.Fprintf(p.out, "good replies that arrive byte for byte: %s\n", &p.intact)
	fmt.Fprintf(p.out, "cut replies that do not look whole: %s\n", &p.cuts)
	fmt.Fprintf(p.out, "token counts that agree: %s (with cached tokens: %s)\n", &p.counts, &p.cached)
	fmt.Fprintf(p.out, "failures inside a 200 that are noticed: %s\n", &p.bad)
	for _, s := range []score{p.intact, p.cuts, p.counts, p.bad} {
		if s.passed < s.tried {
			return errors.New("some checks were missed")
		}
	}
	return nil
}
