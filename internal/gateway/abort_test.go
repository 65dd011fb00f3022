package gateway

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/weirtest"
)

// wantBroken checks that a stream ends with an error event, and then short.
func wantBroken(t *testing.T, resp *http.Response, err error) string {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	lines := strings.Split(strings.TrimSuffix(string(body), "\n\n"), "\n")
	if err == nil || !strings.HasPrefix(lines[len(lines)-1], `data: {"error":`) {
		t.Errorf("error %v after %s", err, body)
	}
	return string(body)
}

func TestABrokenStreamEndsShort(t *testing.T) {
	cut := faulty(weirtest.ResetAfter(3))
	lateCut := cut
	lateCut.FirstToken = time.Second
	for _, tt := range []struct {
		name, heartbeat string
		provider        weirtest.Config
		says            string
	}{
		{"cut", "0s", cut, "upstream_failed"},
		{"cut after pings", "100ms", lateCut, ping},
		{"refused after pings", "100ms", faulty(weirtest.Status(503)), ping},
	} {
		for _, major := range []int{1, 2} {
			virtual(t, fmt.Sprintf("%s over HTTP %d", tt.name, major), func(t *testing.T) {
				r := newRig(t, models+"heartbeat: "+tt.heartbeat, tt.provider)
				protocols := new(http.Protocols)
				protocols.SetHTTP1(major == 1)
				protocols.SetUnencryptedHTTP2(major == 2)
				network := &pipes{conns: make(chan net.Conn), closed: make(chan struct{})}
				server := &http.Server{Handler: r.Gateway, Protocols: protocols}
				go func() { _ = server.Serve(network) }()
				defer server.Close()
				r.client = &http.Transport{DialContext: network.dial, Protocols: protocols}

				resp, err := r.open(chatPath, streamed)
				if body := wantBroken(t, resp, err); !strings.Contains(body, tt.says) || resp.ProtoMajor != major {
					t.Errorf("%s: %s", resp.Proto, body)
				}
			})
		}
	}

	t.Run("over HTTP 1.0, where only a real socket can be reset", func(t *testing.T) {
		server := httptest.NewServer(newRig(t, models, cut).Gateway)
		defer server.Close()
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		fmt.Fprintf(conn, "POST %s HTTP/1.0\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", chatPath, len(streamed), streamed)
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		wantBroken(t, resp, err)
	})
}
