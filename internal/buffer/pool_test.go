package buffer

import (
	"errors"
	"strings"
	"testing"
)

// A used buffer shows nothing of its last body, whether or not the next is as long as it says.
func TestPoolReadsEachBodyAsItIs(t *testing.T) {
	const limit = 2 * firstAllocation
	var pool Pool
	lengths := []int{0, poolStep - 1, poolStep, poolStep + 1, 3 * poolStep, firstAllocation - 1, firstAllocation}
	letter := 'A'
	for _, announced := range lengths {
		for _, length := range lengths {
			letter++
			want := strings.Repeat(string(letter), length)
			got, err := pool.ReadAll(strings.NewReader(want), int64(announced), limit)
			if err != nil || string(got) != want {
				t.Fatalf("%d bytes announced as %d: got %d, and error %v", length, announced, len(got), err)
			}
			pool.Put(got)
		}
	}
}

func TestPoolKeepsToTheLimit(t *testing.T) {
	var pool Pool
	body := strings.NewReader(strings.Repeat("x", poolStep+2))
	if _, err := pool.ReadAll(body, poolStep, poolStep+1); !errors.Is(err, ErrTooLong) {
		t.Errorf("got %v, want ErrTooLong", err)
	}
}
