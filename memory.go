package weir

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"runtime"

	"github.com/weir/weir/internal/buffer"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/watchdog"
	"github.com/weir/weir/internal/wire/fault"
)

// This file keeps what calls hold in memory within max_buffered. At that limit a request is refused, a
// stream that is being held back goes live, and a reply that has to be read whole waits.

const (
	// smallReply is what a reply may hold without asking, so that a usual one never waits.
	smallReply = 64 << 10
	// memoryPerBuffered is the memory that a buffered byte may take, with its translation, the buffer that it
	// has outgrown, and what the collector has yet to free.
	memoryPerBuffered = 3
)

// usualMaxBuffered returns the default of max_buffered.
func usualMaxBuffered() Bytes {
	return Bytes(min(defaultMaxBuffered, buffer.MemoryLimit()/memoryPerBuffered))
}

func (c *call) claimMemory() buffer.Claim {
	var owner uint64 = buffer.Anyone
	if c.account.caller != "" {
		owner = c.callerID()
	}
	return c.transport.memory.Claim(owner, c.catalog.maxBuffered)
}

// outOfMemory is the failure of a request for whose body there is no room.
func outOfMemory(limit int64) *failure {
	message := fmt.Sprintf("this caller has no more room within the limit of %d bytes (max_buffered)", limit)
	f := newFailure(fault.Throttled, fault.OfReplica, http.StatusServiceUnavailable, errcode.QueueFull, message)
	f.Wait = unknownWait
	return f
}

// counted returns how much of a reply of that size needs room.
func counted(size int) int64 { return int64(max(0, size-smallReply)) }

// readWhole reads a reply that is not streamed. It has been paid for, so it waits for room.
func (a *attempt) readWhole(body io.Reader) ([]byte, error) {
	length := a.result.resp.ContentLength
	if isSmall := 0 <= length && length <= smallReply; !isSmall {
		body = &waitingReader{source: body, attempt: a}
	}
	return buffer.ReadAll(body, length, a.call.catalog.maxReply)
}

// waitingReader waits until there is room for all that it has read, before it reads more.
type waitingReader struct {
	source  io.Reader
	attempt *attempt
	read    int
}

func (r *waitingReader) Read(p []byte) (int, error) {
	if a := r.attempt; !a.room.Grow(counted(r.read)) {
		// The wait is no fault of the model's, so only the call's deadline may end it.
		a.exchange.Clear(watchdog.Attempt)
		if err := a.room.Await(a.ctx, counted(r.read)); err != nil {
			return 0, err
		}
		a.exchange.Start(watchdog.Attempt, a.call.now(), *a.candidate.model().Timeouts.Attempt)
	}
	n, err := r.source.Read(p[:min(len(p), smallReply)])
	r.read += n
	return n, err
}

// keepRoomUntilRead has a whole reply hold its room until the caller has read it, closed it or let go of it.
func (a *attempt) keepRoomUntilRead(resp *http.Response) {
	if a.room.Holds() {
		body := &countedBody{rest: bytes.NewReader(a.result.whole), room: a.room}
		runtime.AddCleanup(body, (*buffer.Claim).Release, a.room)
		resp.Body = body
	}
}

// countedBody is a whole reply that counts towards max_buffered until it has been read or closed.
type countedBody struct {
	rest *bytes.Reader
	room *buffer.Claim
}

func (b *countedBody) Read(p []byte) (int, error) {
	n, err := b.rest.Read(p)
	if b.rest.Len() == 0 {
		b.room.Release()
	}
	return n, err
}

func (b *countedBody) Close() error {
	b.room.Release()
	return nil
}

// mayHoldMore reports whether the stream may go on being held back, up to so many bytes. That takes room
// for the buffer that the next read will need.
func (s *stream) mayHoldMore(most int) bool {
	return len(s.events.Ready()) <= most && s.attempt.room.Grow(counted(s.events.NextSize()))
}

// awaitRoom waits until there is room for the stream's buffer. A live stream needs any only for a very large
// event, which it cannot pass on in part.
func (s *stream) awaitRoom() {
	s.events.Space() // This makes the buffer what the next read needs, which may be smaller.
	size := counted(s.events.Size())
	if size != s.counted {
		s.counted = size
		_ = s.attempt.room.Await(s.attempt.ctx, size) // If the attempt has ended, the read will say so.
	}
}
