package weirtest

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math"
	"net/http"

	"github.com/tidwall/gjson"
)

const (
	defaultDimensions = 8
	maxDimensions     = 3072
	maxInputs         = 2048
)

// embeddings is the format of /embeddings.
type embeddings struct {
	inputs     []gjson.Result
	dimensions int
	base64     bool
}

func parseEmbeddings(doc gjson.Result) (request, *problem) {
	input := doc.Get("input")
	e := &embeddings{
		inputs:     input.Array(),
		dimensions: cmp.Or(int(doc.Get("dimensions").Int()), defaultDimensions),
		base64:     doc.Get("encoding_format").Str == "base64",
	}
	if len(e.inputs) == 0 {
		return request{}, missing("input")
	}
	if e.inputs[0].Type == gjson.Number { // one input, given as token ids
		e.inputs = []gjson.Result{input}
	}
	if len(e.inputs) > maxInputs || e.dimensions < 0 || e.dimensions > maxDimensions {
		return request{}, &problem{status: http.StatusBadRequest, code: "invalid_value",
			message: fmt.Sprintf("A request may have up to %d inputs, of 1 to %d dimensions.", maxInputs, maxDimensions)}
	}
	req := request{format: e, mute: true}
	for _, in := range e.inputs {
		if in.IsArray() {
			req.input += int(in.Get("#").Int())
		} else {
			req.input += countTokens(in)
		}
	}
	return req, nil
}

func (e *embeddings) whole(b []byte, a *answer) []byte {
	b = append(b, `{"object":"list","data":[`...)
	for i, in := range e.inputs {
		if i > 0 {
			b = append(b, ',')
		}
		b = fmt.Appendf(b, `{"object":"embedding","index":%d,"embedding":%s}`, i, e.encode(e.vector(in.String())))
	}
	return fmt.Appendf(b, `],"model":%s,"usage":{"prompt_tokens":%d,"total_tokens":%[2]d}}`, quote(a.model), a.InputTokens)
}

// vector returns a unit vector that depends only on the input.
func (e *embeddings) vector(input string) []float32 {
	random := dice(uint64(crc32.ChecksumIEEE([]byte(input))), 1)
	v, squares := make([]float32, e.dimensions), 0.0
	for i := range v {
		x := random.NormFloat64()
		v[i], squares = float32(x), squares+x*x
	}
	for i := range v {
		v[i] /= float32(math.Sqrt(squares))
	}
	return v
}

// encode cannot fail: v holds finite numbers of a fixed size.
func (e *embeddings) encode(v []float32) []byte {
	if e.base64 {
		raw, _ := binary.Append(nil, binary.LittleEndian, v)
		return quote(base64.StdEncoding.EncodeToString(raw))
	}
	b, _ := json.Marshal(v)
	return b
}
