//go:build unix

package e2e

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// relay is one address for a server on loopback that is some way off, and that can be replaced.
// Connections that are open stay with the server that they reached.
type relay struct {
	address   string
	port      atomic.Pointer[string] // where new connections go
	roundTrip time.Duration
}

// newRelay returns a relay that ends with the test. Start it before the processes that connect to it.
func newRelay(t *testing.T, port string, roundTrip time.Duration) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &relay{address: listener.Addr().String(), roundTrip: roundTrip}
	r.port.Store(&port)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { r.serve(client) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return r
}

func (r *relay) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", "127.0.0.1:"+*r.port.Load())
	if err != nil {
		return
	}
	var both sync.WaitGroup
	both.Go(func() { r.carry(server, client) })
	both.Go(func() { r.carry(client, server) })
	both.Wait()
}

// carry delays each piece by half the round trip, without holding up those behind it.
func (r *relay) carry(to, from net.Conn) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 1024)
	go func() {
		defer close(pieces)
		for {
			data := make([]byte, 4096)
			n, err := from.Read(data)
			if err != nil {
				return
			}
			pieces <- piece{data[:n], time.Now().Add(r.roundTrip / 2)}
		}
	}()
	defer to.Close()
	for p := range pieces {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data)
	}
}
