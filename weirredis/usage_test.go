package weirredis

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/usage"
)

func rowsOf(t *testing.T, store usage.Store, day usage.Day) map[usage.Key]usage.Counts {
	t.Helper()
	stored, err := store.LoadUsage(day)
	if err != nil || len(stored.Damage) > 0 {
		t.Fatal(err, stored.Damage)
	}
	rows := map[usage.Key]usage.Counts{}
	for _, row := range stored.Rows {
		rows[row.Key] = row.Counts
	}
	return rows
}

// Two writers fill every kind of room, with amounts that no float can hold, and send each batch again.
func TestUsageTablesAgree(t *testing.T) {
	today := usage.DayOf(time.Now())
	redis := open(t, server(t), Options{})
	memory := new(usage.Memory)
	random := rand.New(rand.NewPCG(1, 1))
	amounts := []int64{0, 1, 999_999_999, 1e14 - 1, 1e14, 1<<53 + 1, math.MaxInt64 / 3}

	var batches []usage.Batch
	for serial := range int64(8) {
		b := usage.Batch{Writer: fmt.Sprint(serial % 2), Serial: serial + 1, Day: today}
		for range 2500 {
			row := usage.Row{Key: usage.Key{Client: fmt.Sprint(`"é `, random.IntN(30_000)), Provider: "p"}}
			if random.IntN(4) == 0 {
				row.Key = usage.Key{Client: fmt.Sprint(random.IntN(2 + int(serial))), Model: fmt.Sprint(random.IntN(600)), Route: "r", Unlisted: true}
			}
			row.Calls = 1
			row.Output = random.Int64N(2)
			row.Cost = weir.USD(amounts[random.IntN(len(amounts))])
			b.Rows = append(b.Rows, row)
		}
		batches = append(batches, b)
	}
	for _, b := range slices.Concat(batches, batches[5:]) {
		if err := errors.Join(redis.AddUsage(b), memory.AddUsage(b)); err != nil {
			t.Fatal(err)
		}
	}

	got := rowsOf(t, redis, today)
	want := rowsOf(t, memory, today)
	if want[usage.Overflow()].Calls == 0 {
		t.Error("the test has not filled the table")
	}
	if !maps.Equal(got, want) {
		t.Errorf("Redis has %d rows and memory %d, and they differ", len(got), len(want))
	}
}

// forgetful is a client that can lose the replies to the scripts that save usage, after Redis has run them.
type forgetful struct {
	valkey.Client
	losing atomic.Bool
}

func (f *forgetful) Do(ctx context.Context, command valkey.Completed) valkey.ValkeyResult {
	saves := slices.Contains(command.Commands(), encodeNames(usage.Overflow()))
	result := f.Client.Do(ctx, command)
	if saves && f.losing.Load() && result.Error() == nil {
		time.Sleep(10 * time.Second)
	}
	return result
}

func TestUsageWhoseReplyIsLostCountsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openVirtual(t, newVirtualRedis(t), Options{OnChange: failIfLost(t)})
		client := &forgetful{Client: clientOf(s)}
		client.losing.Store(true)
		s.link.client.Store(new(valkey.Client(client)))
		var changes []error
		recorder := usage.NewRecorder(s, usage.Options{
			OnChange: func(err error) { changes = append(changes, err) },
			OnLoss:   func(_ usage.Day, lost usage.Counts) { t.Errorf("lost %+v", lost) },
		})

		for range 10 {
			recorder.Observe(&weir.Event{Kind: weir.EventCall, Began: time.Now()})
			time.Sleep(time.Second)
		}
		client.losing.Store(false)
		time.Sleep(5 * time.Second)
		recorder.Close()
		calls := rowsOf(t, s, usage.DayOf(time.Now()))[usage.Key{}].Calls
		if calls != 10 || len(changes) != 2 || !errors.Is(changes[0], errTimeout) {
			t.Errorf("%d calls; the changes were %v", calls, changes)
		}
	})
}

func TestUsageKeysStandBesideTheReleases(t *testing.T) {
	atRecording(t, func(u *upgrade) {
		u.restore()
		before := u.redis.Keys()
		s := openVirtual(u.T, u.redis, Options{})
		today := usage.DayOf(time.Now())
		counts := usage.Counts{
			Calls: 6, Answered: 3, Failed: 2, Abandoned: 1, UnpricedTokens: 5, Cost: 700, EstimatedCost: 70,
			Tokens: usage.Tokens{Input: 90, CacheRead: 20, CacheWrite: 10, Output: 40},
		}
		err := s.AddUsage(usage.Batch{Writer: "w", Serial: 7, Day: today, Rows: []usage.Row{
			{Key: usage.Key{Client: recordedClient, Model: "m", Route: "r", Provider: "p"}, Counts: counts},
			{Key: usage.Key{Model: "x", Unlisted: true}, Counts: counts},
		}})
		if err != nil {
			t.Fatal(err)
		}

		stem := "weir:1:usage:{" + today.String() + "}:"
		want := map[string][2]string{
			stem + "listed":   {`["team {a}","m","r","p"]`, "6 3 2 1 90 20 10 40 5 700 70"},
			stem + "unlisted": {`["","x","",""]`, "6 3 2 1 90 20 10 40 5 700 70"},
			stem + "writers":  {"w", "7"},
		}
		for key, entry := range want {
			expiry := time.Now().Add(u.redis.TTL(key)).Round(time.Minute).UTC()
			if got := u.redis.HGet(key, entry[0]); got != entry[1] || expiry.Format(time.DateTime) != "2028-02-01 00:00:00" {
				t.Errorf("%s has %q until %v", key, got, expiry)
			}
		}
		if got := len(u.redis.Keys()); got != len(before)+len(want) {
			t.Errorf("%d keys have become %d", len(before), got)
		}
		u.startReplica(0)
		u.wantReasons(u.callAsClient, "free", "", "", "", "rate_limited")
	})
}

func TestDamagedUsageIsNamedAndLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		redis := newVirtualRedis(t)
		s := openVirtual(t, redis, Options{OnChange: failIfLost(t)})
		today := usage.DayOf(time.Now())
		keys := s.keysOf(today)
		b := usage.Batch{Writer: "w", Serial: 1, Day: today, Rows: []usage.Row{
			{Key: usage.Key{Model: "whole"}, Counts: usage.Counts{Calls: 1}},
			{Key: usage.Key{Model: "broken"}, Counts: usage.Counts{Calls: 1}},
		}}
		if err := s.AddUsage(b); err != nil {
			t.Fatal(err)
		}
		field := encodeNames(b.Rows[1].Key)
		redis.HSet(keys.listed, field, "1 2 x")

		b.Serial++
		if err := s.AddUsage(b); err == nil || !strings.Contains(err.Error(), keys.listed) || redis.HGet(keys.listed, field) != "1 2 x" {
			t.Errorf("adding to it: %v", err)
		}
		if err := redis.Set(keys.unlisted, "not a hash"); err != nil {
			t.Fatal(err)
		}
		stored, err := s.LoadUsage(today)
		if err != nil || !slices.Equal(stored.Rows, b.Rows[:1]) || stored.Serials["w"] != 1 || len(stored.Damage) != 2 {
			t.Errorf("%+v, %v", stored, err)
		}
	})
}
