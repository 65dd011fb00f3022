package outbound

import (
	"context"
	"io"
	"net"
	"sync"
)

// dialer makes the connections of one pool.
type dialer struct {
	net.Dialer
	buffers sync.Pool // of *uploadBuffer
}

type uploadBuffer [neverStalls]byte

func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	c, err := d.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &conn{TCPConn: c.(*net.TCPConn), buffers: &d.buffers}, nil
}

// conn is a connection that sends bodies through its pool's buffers. A plain one makes a new buffer for each
// body, of half the size. Under TLS, net/http does the copying itself.
type conn struct {
	*net.TCPConn
	buffers *sync.Pool
}

func (c *conn) ReadFrom(body io.Reader) (int64, error) {
	buf, ok := c.buffers.Get().(*uploadBuffer)
	if !ok {
		buf = new(uploadBuffer)
	}
	defer c.buffers.Put(buf)
	// CopyBuffer would ignore the buffer if it saw the connection's own ReadFrom.
	onlyWriter := struct{ io.Writer }{c.TCPConn}
	return io.CopyBuffer(onlyWriter, body, buf[:])
}
