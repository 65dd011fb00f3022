package affinity

import (
	"bytes"
	"strconv"
	"testing"
)

func TestScoresShareConversationsByWeight(t *testing.T) {
	const conversations = 10_000
	heavy := 0
	for i := range conversations {
		c := Named("route", strconv.Itoa(i))
		if c.Score("heavy", 3) > c.Score("light", 1) {
			heavy++
		}
	}
	if heavy < 7300 || heavy > 7700 {
		t.Errorf("three parts in four drew %d of %d", heavy, conversations)
	}
}

func TestEitherEndOfAnOpeningTellsConversationsApart(t *testing.T) {
	middle := bytes.Repeat([]byte("x"), 100_000)
	opened := func(route, head, tail string) Conversation {
		return Opened(route, bytes.Join([][]byte{[]byte(head), middle, []byte(tail)}, nil))
	}
	first := opened("r", "a", "z")
	for _, other := range []Conversation{opened("s", "a", "z"), opened("r", "b", "z"), opened("r", "a", "y")} {
		if other == first {
			t.Error("two conversations were taken for one")
		}
	}
}

func TestMemoryKeepsTheRecentAndForgetsTheOld(t *testing.T) {
	var m Memory
	const ids = 2*generationSize + 1
	for i := range ids {
		m.SetIssuer(strconv.Itoa(i), "model")
	}
	if got := m.Issuer("0"); got != "" {
		t.Errorf("the oldest ID still has the issuer %q", got)
	}
	if got := m.Issuer(strconv.Itoa(ids - generationSize)); got != "model" {
		t.Errorf("a recent ID has the issuer %q", got)
	}
}
