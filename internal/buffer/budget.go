package buffer

import (
	"context"
	"io"
	"sync"
)

// ownerShare is how many times the room that is left one owner may hold. So a lone flood stops at three
// quarters of the limit, and whoever comes next always finds some room.
const ownerShare = 3

// Anyone is the owner that stands for all who cannot be told apart. It may hold the whole limit.
const Anyone = 0

// Budget counts the bytes that are held in memory, and keeps them within a limit. The zero Budget is empty,
// and it and its claims are safe for concurrent use.
//
// What can be refused or done without asks with [Claim.Grow]. What has been paid for, and cannot, waits with
// [Claim.Await]. Those that wait each hold a part, and might wait for each other for ever. So one of them at a
// time may overdraw the budget, until it has been released.
type Budget struct {
	mu         sync.Mutex // guards the rest, and the state of every claim
	bytes      int64
	byOwner    map[uint64]int64 // has only those who hold something
	overdrawer *Claim
	freed      chan struct{} // closed to wake those who wait; nil if nobody does
}

// Bytes returns the count.
func (b *Budget) Bytes() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.bytes
}

// Claim returns an empty claim of an owner's, under a limit. It must not be copied once it is used.
func (b *Budget) Claim(owner uint64, limit int64) Claim {
	return Claim{budget: b, owner: owner, limit: limit}
}

// Claim is the part of a Budget that one body holds, until it is released.
type Claim struct {
	budget *Budget
	owner  uint64
	limit  int64

	held     int64
	released bool
}

// Grow makes the claim so many bytes in all, and reports whether there was room. It can also shrink it.
func (c *Claim) Grow(size int64) bool {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	if !c.fitsLocked(size) {
		return false
	}
	c.setLocked(size)
	return true
}

// Await is Grow that waits for room, or for ctx to end.
func (c *Claim) Await(ctx context.Context, size int64) error {
	for {
		freed := c.growOrOverdraw(size)
		if freed == nil {
			return nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// growOrOverdraw returns nil if the claim has grown, and otherwise what tells when to try again.
func (c *Claim) growOrOverdraw(size int64) <-chan struct{} {
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case c.fitsLocked(size), b.overdrawer == c:
	case b.overdrawer == nil:
		b.overdrawer = c
	default:
		if b.freed == nil {
			b.freed = make(chan struct{})
		}
		return b.freed
	}
	c.setLocked(size)
	return nil
}

func (c *Claim) fitsLocked(size int64) bool {
	more := size - c.held
	if more <= 0 || c.released {
		return true
	}
	left := c.limit - c.budget.bytes - more
	own := c.budget.byOwner[c.owner] + more
	// A body that is within the limit must get through when it is its owner's only one.
	withinShare := c.owner == Anyone || own == size || own <= ownerShare*left
	return left >= 0 && withinShare
}

func (c *Claim) setLocked(size int64) {
	b := c.budget
	more := size - c.held
	if more == 0 || c.released {
		return
	}
	if b.byOwner == nil {
		b.byOwner = map[uint64]int64{}
	}
	c.held = size
	b.bytes += more
	b.byOwner[c.owner] += more
	if b.byOwner[c.owner] == 0 {
		delete(b.byOwner, c.owner)
	}
	if size == 0 && b.overdrawer == c {
		b.overdrawer = nil
	}
	if more < 0 && b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}

// Holds reports whether the claim has any room.
func (c *Claim) Holds() bool {
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	return c.held > 0
}

// Release gives the room back for good. It may be called again, and on the zero Claim.
func (c *Claim) Release() {
	if c.budget == nil {
		return
	}
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	c.setLocked(0)
	c.released = true
}

// Reader returns source with the claim growing by what is read, which fails with ErrNoRoom when it cannot.
// Only bytes that have come count, so a caller cannot take room by announcing a length.
func (c *Claim) Reader(source io.Reader) io.Reader { return &claimingReader{source: source, claim: c} }

type claimingReader struct {
	source io.Reader
	claim  *Claim
	read   int64
}

func (r *claimingReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	r.read += int64(n)
	if n > 0 && !r.claim.Grow(r.read) {
		return n, ErrNoRoom
	}
	return n, err
}
