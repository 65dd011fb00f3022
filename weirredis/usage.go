package weirredis

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/weir/weir/internal/usage"
)

var (
	//go:embed usage.lua
	addUsageSource string
	addUsageScript = valkey.NewLuaScript(addUsageSource)

	//go:embed usage_read.lua
	readUsageSource string
	readUsageScript = valkey.NewLuaScript(readUsageSource)
)

var errNeverReached = errors.New("no connection has been made yet")

// history is a [usage.Store] in Redis. It keeps nothing in memory, and runs on its caller's goroutine.
//
// Its failures do not make the link lost. A day that cannot be saved is no reason to stop sharing quotas,
// and the heartbeat finds out by itself if Redis is gone.
type history struct {
	link *link
}

var _ usage.Store = (*Store)(nil)

// dayKeys are the keys of one day's usage, which share a hash slot.
type dayKeys struct {
	listed   string
	unlisted string
	writers  string
}

func (h history) keysOf(day usage.Day) dayKeys {
	stem := h.link.prefix + "usage:{" + day.String() + "}:"
	return dayKeys{listed: stem + "listed", unlisted: stem + "unlisted", writers: stem + "writers"}
}

func (h history) eval(script *valkey.Lua, keys dayKeys, args []string) ([]string, error) {
	if h.link.client.Load() == nil {
		return nil, fmt.Errorf("redis: %w", errNeverReached)
	}
	reply, err := h.link.eval(h.link.timeouts.background, script, []string{keys.listed, keys.unlisted, keys.writers}, args)
	if err != nil {
		return nil, fmt.Errorf("redis: %w", err)
	}
	return reply, nil
}

// AddUsage implements usage.Store.
func (h history) AddUsage(b usage.Batch) error {
	args := []string{
		b.Writer,
		strconv.FormatInt(b.Serial, 10),
		strconv.Itoa(int(time.Until(b.Day.Expiry()).Seconds())),
		strconv.Itoa(usage.MaxListedRows),
		encodeNames(usage.Overflow()),
	}
	for _, row := range b.Rows {
		standIn := ""
		if row.Unlisted {
			standIn = encodeNames(row.WithoutModel())
		}
		args = append(args, encodeNames(row.Key), encodeFigures(&row.Counts), strconv.Itoa(row.Room()), standIn)
	}
	_, err := h.eval(addUsageScript, h.keysOf(b.Day), args)
	return err
}

// LoadUsage implements usage.Store.
func (h history) LoadUsage(day usage.Day) (usage.Stored, error) {
	keys := h.keysOf(day)
	reply, err := h.eval(readUsageScript, keys, nil)
	if err != nil {
		return usage.Stored{}, err
	}

	stored := usage.Stored{Serials: map[string]int64{}}
	var damaged []string
	for entry := range slices.Chunk(reply, 3) {
		key, field, value := entry[0], entry[1], entry[2]
		if key == keys.writers {
			stored.Serials[field], _ = strconv.ParseInt(value, 10, 64) // No figure is missing for want of one.
			continue
		}
		row, ok := decodeRow(field, value)
		if !ok {
			damaged = append(damaged, key)
			continue
		}
		row.Unlisted = key == keys.unlisted
		stored.Rows = append(stored.Rows, row)
	}
	for _, key := range slices.Compact(damaged) {
		stored.Damage = append(stored.Damage, fmt.Errorf("the key %s in Redis is damaged", key))
	}
	return stored, nil
}

// encodeNames returns the field of a row, which is a JSON list so that a name may hold anything.
func encodeNames(k usage.Key) string {
	field, _ := json.Marshal([]string{k.Client, k.Model, k.Route, k.Provider}) // Strings cannot fail.
	return string(field)
}

func encodeFigures(c *usage.Counts) string {
	var figures []string
	for _, figure := range c.Figures() {
		figures = append(figures, strconv.FormatInt(*figure, 10))
	}
	return strings.Join(figures, " ")
}

func decodeRow(field, value string) (row usage.Row, ok bool) {
	var names []string
	if json.Unmarshal([]byte(field), &names) != nil || len(names) != 4 {
		return row, false
	}
	row.Key = usage.Key{Client: names[0], Model: names[1], Route: names[2], Provider: names[3]}

	figures := row.Figures()
	texts := strings.Fields(value)
	if len(texts) != len(figures) {
		return row, false
	}
	for i, text := range texts {
		// A sum that is out of range reads as the largest that fits, as it would have stayed in Go.
		n, err := strconv.ParseUint(text, 10, 63)
		if errors.Is(err, strconv.ErrSyntax) {
			return row, false
		}
		*figures[i] = int64(n)
	}
	return row, true
}
