package embeddings

import (
	"testing"

	"github.com/weir/weir/internal/wire/flat"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/formattest"
)

var editCases = []formattest.EditCase{
	{Edit: format.Edit{Cap: 9, CapField: flat.MaxCompletionTokens}, Body: `{"input":""}`},
}

func TestRewrite(t *testing.T) {
	for _, c := range editCases {
		c.Check(t, Endpoint())
	}
}

func TestNeverStreams(t *testing.T) {
	if formattest.MustRead(t, Endpoint(), `{"stream":true}`).Stream {
		t.Error("embeddings are taken to stream")
	}
}
