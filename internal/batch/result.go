package batch

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"maps"

	"github.com/weir/weir"
)

const (
	// formatVersion is the version of the "weir" member of a result, and of how its checksum and
	// fingerprint are made. A new member does not change it, since a reader ignores those it does not know.
	formatVersion = 1

	idPrefix = "batch_req_"
	// codeBadRow is the error code of a row that cannot be sent.
	codeBadRow = "invalid_row"
)

// result is a line of the output: OpenAI's batch format, and one more member. Response is nil if the
// row was never sent, and Error is nil if it was answered. ID must stay first: see beginsResult.
type result struct {
	ID       string    `json:"id"`
	CustomID string    `json:"custom_id"`
	Response *response `json:"response"`
	Error    *rowError `json:"error"`
	Weir     receipt   `json:"weir"`
}

// response is the reply to a row's last round. Body is always valid JSON: see asJSON.
type response struct {
	Status    int             `json:"status_code"`
	RequestID string          `json:"request_id"`
	Body      json.RawMessage `json:"body"`
}

// rowError says why a row has no answer. Code is codeBadRow, or the Reason of the row's last call.
type rowError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// receipt is what a later run needs to know of a result. Attempts and Cost are sums over its rounds.
type receipt struct {
	Format      int      `json:"format"`
	Checksum    string   `json:"checksum"`
	Fingerprint string   `json:"fingerprint,omitempty"` // The first release wrote none.
	Model       string   `json:"model,omitempty"`
	Attempts    int      `json:"attempts"`
	Cost        weir.USD `json:"cost"`
	Unpriced    bool     `json:"unpriced,omitempty"`
	// Elsewhere is the part of Cost that went to other models than Model.
	Elsewhere map[string]weir.USD `json:"cost_elsewhere,omitempty"`
}

// add puts a row's next round into its receipt.
func (r *receipt) add(latest *round) {
	byModel := map[string]weir.USD{r.Model: r.Cost}
	for model, amount := range r.Elsewhere {
		byModel[model] += amount
		byModel[r.Model] -= amount
	}
	for _, c := range latest.charges {
		byModel[c.model] += c.amount
		r.Cost += c.amount
		r.Unpriced = r.Unpriced || c.unpriced
	}
	r.Model = latest.call.Model
	r.Attempts += latest.call.Attempt
	maps.DeleteFunc(byModel, func(model string, amount weir.USD) bool { return model == r.Model || amount == 0 })
	r.Elsewhere = byModel
}

func newResult(r *row) result {
	digest := digestOf(r.id)
	return result{
		ID:       idPrefix + hex.EncodeToString(digest[:]),
		CustomID: r.id,
		Weir:     receipt{Format: formatVersion, Checksum: checksumOf(r.url, r.body).String(), Fingerprint: r.sum.String()},
	}
}

// encode returns the result as a line, with its line break.
func (r *result) encode() []byte {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(r) // Only a body that is not JSON could fail, and asJSON has seen to that.
	return b.Bytes()
}

// beginsResult reports whether text could be the start of an encoded result.
func beginsResult(text []byte) bool {
	start := []byte(`{"id":"` + idPrefix)
	return bytes.HasPrefix(text, start) || bytes.HasPrefix(start, text)
}

// longestResult bounds a line of the output.
func (j *Job) longestResult() int {
	const (
		longestEscape = len(`\u0000`) // Each byte of a reply that is not JSON can become one.
		otherMembers  = 1 << 20
	)
	return longestEscape*int(j.Config.MaxReply) + otherMembers
}
