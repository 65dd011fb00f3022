package weir

import (
	"container/list"
	"sync"

	"github.com/weir/weir/internal/dialect"
)

// maxLanes bounds the lanes that callers can bring about with new model names, hosts and keys.
const maxLanes = 4096

// laneCache holds the lanes that depend on the request. When it is full, the one that has been
// unused longest makes room.
type laneCache struct {
	mu    sync.Mutex // guards the rest, and every entry
	lanes map[laneKey]*laneEntry
	idle  list.List // of *laneEntry, oldest first
}

type laneEntry struct {
	lane  *lane
	users int
	idle  *list.Element
}

// hold returns m's lane for key, whose entry must be released. It returns nil if all are in use.
func (c *laneCache) hold(t *Transport, m *model, key laneKey, api dialect.API) *lane {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.lanes[key]
	if e == nil {
		if len(c.lanes) == maxLanes {
			if c.idle.Len() == 0 {
				return nil
			}
			delete(c.lanes, c.idle.Remove(c.idle.Front()).(*laneEntry).lane.key)
		}
		if c.lanes == nil {
			c.lanes = map[laneKey]*laneEntry{}
		}
		e = new(laneEntry)
		c.lanes[key] = e
	}
	if e.lane == nil || e.lane.model != m {
		e.lane = t.newLane(m, key, api, m.gate, e.lane)
		e.lane.entry = e
	}
	if e.idle != nil {
		c.idle.Remove(e.idle)
		e.idle = nil
	}
	e.users++
	return e.lane
}

func (c *laneCache) release(e *laneEntry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.users--; e.users == 0 {
		e.idle = c.idle.PushBack(e)
	}
}

func (c *laneCache) all() []*lane {
	c.mu.Lock()
	defer c.mu.Unlock()
	lanes := make([]*lane, 0, len(c.lanes))
	for _, e := range c.lanes {
		lanes = append(lanes, e.lane)
	}
	return lanes
}
