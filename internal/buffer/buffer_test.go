package buffer

import (
	"errors"
	"math"
	"strings"
	"testing"
	"testing/fstest"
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
	var total Budget
	first := total.Claim(Anyone, 10)
	second := total.Claim(Anyone, 10)
	if _, err := ReadAll(first.Reader(strings.NewReader("123456")), 6, 100); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadAll(second.Reader(strings.NewReader("123456")), 6, 100); !errors.Is(err, ErrNoRoom) {
		t.Errorf("the second body got the error %v", err)
	}
	second.Release()
	second.Release()
	if got := total.Bytes(); got != 6 {
		t.Errorf("%d bytes are counted, want the first body's 6", got)
	}
}

func TestTheCgroupsLimit(t *testing.T) {
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text + "\n")} }
	for want, root := range map[int64]fstest.MapFS{
		100: {
			"proc/self/cgroup":                  file("0::/pods/one"),
			"sys/fs/cgroup/pods/memory.max":     file("100"),
			"sys/fs/cgroup/pods/one/memory.max": file("max"),
		},
		200: {
			"proc/self/cgroup":                           file("5:cpu:/docker/one\n4:memory:/docker/one"),
			"sys/fs/cgroup/memory/memory.limit_in_bytes": file("200"),
		},
		math.MaxInt64: {
			"proc/self/cgroup":                           file("4:memory:/"),
			"sys/fs/cgroup/memory/memory.limit_in_bytes": file("9223372036854771712"),
		},
	} {
		if got := cgroupLimit(root); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}
