package buffer

import (
	"errors"
	"strings"
	"testing"
)

func TestReadAll(t *testing.T) {
	const limit = 3 << 20
	tests := []struct {
		length    int
		announced int64
		want      error
	}{
		{length: 10, announced: 10},
		{length: limit, announced: limit},
		{length: limit, announced: -1},
		{length: 5000, announced: 10},
		{length: limit + 1, announced: -1, want: ErrTooLong},
		{length: 10, announced: limit + 1, want: ErrTooLong},
	}
	for _, tt := range tests {
		text := strings.Repeat("x", tt.length)
		got, err := ReadAll(strings.NewReader(text), tt.announced, limit)
		if !errors.Is(err, tt.want) || err == nil && string(got) != text {
			t.Errorf("%+v: read %d bytes, with the error %v", tt, len(got), err)
		}
	}
}

func TestBodiesShareALimit(t *testing.T) {
	var total Total
	first := total.Count(strings.NewReader("123456"), 10)
	second := total.Count(strings.NewReader("123456"), 10)
	if _, err := ReadAll(&first, 6, 100); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadAll(&second, 6, 100); !errors.Is(err, ErrNoRoom) {
		t.Errorf("the second body got the error %v", err)
	}
	second.Release()
	second.Release()
	if got := total.Bytes(); got != 6 {
		t.Errorf("%d bytes are counted, want the first body's 6", got)
	}
}
