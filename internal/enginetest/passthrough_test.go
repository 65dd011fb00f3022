package enginetest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/weir/weir"
)

func TestOtherRequestsPassThrough(t *testing.T) {
	for method, want := range map[string]string{http.MethodGet: "aaaa", http.MethodPost: "a", http.MethodDelete: "a"} {
		Virtual(t, method, func(t *testing.T) {
			r := RigFor(t, weir.Config{}, Canned(503, "down"))
			req, _ := http.NewRequest(method, "http://a/v1/files", nil)
			got := Do(r, req)
			got.Want(t, 503)
			Equal(t, "body", got.Body, "down")
			Equal(t, "sent", r.Hosts(), want)
		})
	}
	Virtual(t, "with no host, to the only provider", func(t *testing.T) {
		c := Pair(weir.Policy{}, 1)
		c.Providers["a"] = weir.Provider{BaseURL: "http://a/v1", APIKey: "key", Passthrough: []string{"/"}}
		r := RigFor(t, c, Canned(200, "heard"))
		Equal(t, "reply", Do(r, Request(t.Context(), "/v1/audio/transcriptions", "not JSON")).Body, "heard")
		Equal(t, "sent", r.Sent()[0].Path+" "+r.Sent()[0].Body, "/v1/audio/transcriptions not JSON")
		Do(r, Request(t.Context(), "/v1/../admin", "")).Want(t, 404)
		Do(NewRig(t, weir.Policy{}, Healthy(), Healthy()), Request(t.Context(), "/v1/files", "")).Want(t, 404)
	})
	Virtual(t, "a redirect does not take the key along", func(t *testing.T) {
		r := RigFor(t, weir.Config{}, Canned(302, "", "Location", "http://b/file"), Canned(200, "file"))
		req, _ := http.NewRequest(http.MethodGet, "http://a/v1/files/1/content?key=mine", nil)
		req.Header.Set("X-Api-Key", "mine")
		req.Header.Set("Ocp-Apim-Subscription-Key", "mine")
		resp, err := r.Client().Do(req)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		Equal(t, "keys", r.Sent()[0].Header.Get("X-Api-Key")+","+fmt.Sprint(r.Sent()[1].Header), "mine,map[]")
	})
	Virtual(t, "Azure's version is in the path once", func(t *testing.T) {
		c := Pair(weir.Policy{}, 1)
		c.Providers["a"] = weir.Provider{BaseURL: "http://a/openai/v1", APIKey: "key", Passthrough: []string{"/files"}}
		r := RigFor(t, c, Canned(200, "{}"))
		Do(r, Request(t.Context(), "/openai/v1/files", "")).Want(t, 200)
		Equal(t, "sent", r.Sent()[0].Path, "/openai/v1/files")
	})
	t.Run("an upgraded connection goes both ways", func(t *testing.T) {
		echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
			_, _ = io.CopyN(conn, conn, 2)
		}))
		defer echo.Close()
		req, _ := http.NewRequest(http.MethodGet, echo.URL+"/v1/responses", nil)
		req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}
		// The socket is real, and so is the time. The timeouts are not the subject here.
		patient := weir.Policy{Timeouts: weir.Timeouts{Connect: new(time.Hour), Write: new(time.Hour)}}
		resp, err := Recorded(t, weir.Config{Defaults: patient}).RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		conn, ok := resp.Body.(io.ReadWriter)
		if !ok {
			t.Fatalf("the body is a %T", resp.Body)
		}
		_, _ = io.WriteString(conn, "Hi")
		heard, _ := io.ReadAll(conn)
		Equal(t, "echo", string(heard), "Hi")
	})
}
