package enginetest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weir/weir"
)

func TestACompressedCallGoesToItsOwnURL(t *testing.T) {
	const packed = "\x28\xb5\x2f\xfd and so on"
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = io.WriteString(w, r.Header.Get("Content-Encoding")+string(body))
	}))
	defer echo.Close()
	transport, err := weir.New(weir.Config{Clients: map[string]weir.Client{"team": {}}})
	if err != nil {
		t.Fatal(err)
	}
	defer transport.Close()

	for _, tt := range []struct{ base, client, want string }{
		{echo.URL, "", "zstd" + packed},
		{echo.URL, "team", "send it uncompressed"},
		{"", "", "send it uncompressed"},
	} {
		ctx := weir.WithClient(t.Context(), tt.client)
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, tt.base+"/v1/chat/completions", strings.NewReader(packed))
		req.Header.Set("Content-Encoding", "zstd")
		resp, err := transport.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		if !strings.Contains(string(body), tt.want) {
			t.Errorf("%+v: status %d, %q", tt, resp.StatusCode, body)
		}
	}
}
