package patience

import (
	"testing"
	"time"
)

const second = time.Second

var start = time.Unix(0, 0)

func TestUsualDuration(t *testing.T) {
	var d Durations
	if got := d.Usual(time.Hour); got != 0 {
		t.Errorf("with no answers: %v", got)
	}
	for range keptDurations {
		d.Add(1000 * second)
	}
	for i := range keptDurations {
		d.Add(time.Duration(1+i%10) * second)
	}
	for patience, want := range map[time.Duration]time.Duration{
		time.Hour:  9 * second, // the old answers are forgotten
		5 * second: 4 * second,
		second / 2: 0,
	} {
		if got := d.Usual(patience); got != want {
			t.Errorf("for a patience of %v: got %v, want %v", patience, got, want)
		}
	}
}

func TestPatienceIsLearnedFromHangUps(t *testing.T) {
	var m Memory
	now := start
	hangUp := func(n int, after time.Duration) {
		for range n {
			m.HungUp(now, 1, End, after)
		}
	}
	want := func(why string, want Learned) {
		t.Helper()
		if got := m.Of(now, 1); got != [NumGoals]Learned{End: want} {
			t.Errorf("%s: got %+v, want %+v", why, got, want)
		}
	}

	hangUp(1, second)
	hangUp(1, 30*second)
	want("two are chance", Learned{})
	hangUp(1, 30*second)
	want("three are a suspicion", Learned{Length: 30 * second})
	hangUp(100, 20*second)
	want("many are not sure at once", Learned{Length: 20 * second})
	now = now.Add(second)
	want("but are once others have had the time to wait longer", Learned{Length: 20 * second, Sure: true})
	if got := m.Of(now, 2); got != [NumGoals]Learned{} {
		t.Errorf("another caller: %+v", got)
	}

	m.Waited(now, 1, [...]time.Duration{FirstContent: time.Hour, End: 21 * second})
	want("a little longer, or for another goal, disproves nothing", Learned{Length: 20 * second, Sure: true})
	m.Waited(now, 1, [...]time.Duration{End: Learned{Length: 20 * second}.Disproof()})
	want("one who waits longer does", Learned{})

	hangUp(100, second)
	now = now.Add(time.Minute)
	want("nothing is sure after that", Learned{Length: second})
	if got := m.Of(now.Add(hangUpTTL+second), 1); got[End].Length != 0 || len(m.callers) != 0 {
		t.Errorf("long after: %+v, with %d callers kept", got, len(m.callers))
	}
}

func TestMemoryIsBounded(t *testing.T) {
	var m Memory
	for c := range Caller(2 * maxCallers) {
		m.HungUp(start, c, End, second)
	}
	if len(m.callers) != maxCallers {
		t.Errorf("%d callers are kept", len(m.callers))
	}
}

// Only a call that has to queue asks for its caller's patience, so nobody may have asked for an hour.
func TestAnExpiredHangUpHasNoBearing(t *testing.T) {
	now := start.Add(time.Hour)
	hangUps := func(m *Memory, after time.Duration) {
		for range sureAfter {
			m.HungUp(now, 1, End, after)
		}
	}

	var outlasted Memory
	outlasted.HungUp(start, 1, End, 2*second)
	outlasted.Waited(now, 1, [NumGoals]time.Duration{3 * second, 3 * second})
	hangUps(&outlasted, 30*second)
	if got := outlasted.Of(now.Add(time.Minute), 1)[End]; !got.Sure {
		t.Errorf("outlasting it has kept a new figure from being sure: %+v", got)
	}

	var followed Memory
	followed.HungUp(start, 1, End, time.Minute)
	hangUps(&followed, 5*second)
	if got := followed.Of(now.Add(second), 1)[End]; got.Sure {
		t.Errorf("it has spared a new figure its trial: %+v", got)
	}
}
