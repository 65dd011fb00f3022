package wire

import (
	"net/http"
	"time"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/messages"
	"github.com/weir/weir/internal/wire/translate"
)

// translation is the plan by which a model that speaks Anthropic's format serves a chat call. The
// reply is judged as the provider sent it, and only then translated.
type translation struct {
	sent       format.Request
	target     *Target
	dropped    []string
	wantsUsage bool // the caller asked for usage at the end of a stream
}

func newTranslation(r *format.Request, t *Target) (Plan, error) {
	translated, err := translate.ToMessages(r.Body, t.Model, t.MaxTokens)
	if err != nil {
		return nil, err
	}
	endpoint := messages.Endpoint()
	sent, err := endpoint.Read(translated.Body)
	if err != nil {
		return nil, err
	}
	return &translation{sent: sent, target: t, dropped: translated.Dropped, wantsUsage: r.WantsUsage}, nil
}

func (p *translation) Request() *format.Request { return &p.sent }
func (p *translation) Body(bool) [][]byte       { return [][]byte{p.sent.Body} }
func (p *translation) Translated() bool         { return true }
func (p *translation) Dropped() []string        { return p.dropped }
func (p *translation) Release()                 { p.sent.Body = nil }

func (p *translation) Reply(h http.Header, body []byte, now time.Time) ([]byte, format.Answer, *Failure) {
	asSent := verbatim{request: &p.sent, target: p.target}
	body, answer, failure := asSent.Reply(h, body, now)
	if failure != nil {
		return nil, answer, failure
	}
	translated := translate.Reply(body, answer.Usage, now)
	if translated == nil {
		return nil, answer, Broken("the provider's reply is not a message in Anthropic's format")
	}
	return translated, answer, nil
}

func (p *translation) Stream(h http.Header, now time.Time, _ bool) Stream {
	s := newStream(&p.sent, p.target, h)
	s.translator = translate.NewStream(now, p.wantsUsage)
	return s
}
