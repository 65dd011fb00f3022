package jsonscan

import (
	"strings"
	"testing"
)

func TestStringsEndAtTheRightQuote(t *testing.T) {
	for _, unit := range []string{`\"`, `a\"`, `\\\"`, `\"abc\\`, `\\`, `\"\"abcdefghijk`} {
		for n := range 300 {
			inside := strings.Repeat(unit, n)
			s := New([]byte(`"`+inside+`","padding after it"`), 0)
			if got := s.Str(); string(got) != inside {
				t.Fatalf("%d of %s: read %d bytes of %d", n, unit, len(got), len(inside))
			}
		}
	}
}
