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

// embeddings is the format of /embeddings. It does not stream.
type embeddings struct {
	inputs     []gjson.Result // each is a string, or an array of token ids
	dimensions int
	base64     bool // whether a vector is sent as its bytes, in place of a list of numbers
}

func parseEmbeddings(doc gjson.Result) (request, *apiError) {
	input := doc.Get("input")
	e := &embeddings{
		inputs:     input.Array(), // A lone string becomes a list of one.
		dimensions: cmp.Or(int(doc.Get("dimensions").Int()), defaultDimensions),
		base64:     doc.Get("encoding_format").Str == "base64",
	}
	if len(e.inputs) == 0 {
		return request{}, missingParameter("input")
	}
	if e.inputs[0].Type == gjson.Number {
		// A list of numbers is one input, given as token ids.
		e.inputs = []gjson.Result{input}
	}
	if len(e.inputs) > maxInputs || e.dimensions < 0 || e.dimensions > maxDimensions {
		return request{}, &apiError{
			status:  http.StatusBadRequest,
			code:    "invalid_value",
			message: fmt.Sprintf("A request may have up to %d inputs, of 1 to %d dimensions.", maxInputs, maxDimensions),
		}
	}
	return request{format: e, inputOnly: true, inputTokens: e.inputTokens()}, nil
}

func (e *embeddings) inputTokens() int {
	tokens := 0
	for _, input := range e.inputs {
		if input.IsArray() {
			tokens += int(input.Get("#").Int())
		} else {
			tokens += countTokens(input)
		}
	}
	return tokens
}

func (e *embeddings) appendWhole(b []byte, a *answer) []byte {
	b = append(b, `{"object":"list","data":[`...)
	for i, input := range e.inputs {
		if i > 0 {
			b = append(b, ',')
		}
		vector := e.vector(input.String())
		b = fmt.Appendf(b, `{"object":"embedding","index":%d,"embedding":%s}`, i, e.encode(vector))
	}
	return fmt.Appendf(b, `],"model":%s,"usage":{"prompt_tokens":%d,"total_tokens":%d}}`,
		quote(a.model), a.InputTokens, a.InputTokens)
}

// vector returns a unit vector that depends only on the input.
func (e *embeddings) vector(input string) []float32 {
	seed := uint64(crc32.ChecksumIEEE([]byte(input)))
	random := callRand(seed, 1)
	v := make([]float32, e.dimensions)
	sumOfSquares := 0.0
	for i := range v {
		x := random.NormFloat64()
		v[i] = float32(x)
		sumOfSquares += x * x
	}
	length := float32(math.Sqrt(sumOfSquares))
	for i := range v {
		v[i] /= length
	}
	return v
}

// encode returns a vector as JSON. Neither encoding can fail, because v holds finite numbers of a
// fixed size.
func (e *embeddings) encode(v []float32) []byte {
	if e.base64 {
		raw, _ := binary.Append(nil, binary.LittleEndian, v)
		return quote(base64.StdEncoding.EncodeToString(raw))
	}
	b, _ := json.Marshal(v)
	return b
}
