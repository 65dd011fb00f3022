package named

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"testing"
)

// FuzzRenameBody checks that a renamed body names the new model, and is understood as well as before.
func FuzzRenameBody(f *testing.F) {
	const part = "--b\r\nContent-Disposition: form-data; name=\"model\"\r\n\r\nold\r\n"
	f.Add([]byte(`{"a":{"model":"x"}, "model" : "old" ,"Model":null}`), false)
	f.Add([]byte(`{"model":"old","input":"cut sho`), false)
	f.Add([]byte(part+part+"--b--\r\n"), true)
	f.Add([]byte("preamble\n--b\n--b\n\n--bb\n"+part+"--b"), true)
	f.Fuzz(func(t *testing.T, body []byte, form bool) {
		read := func(body []byte) *Request {
			req := httptest.NewRequest(http.MethodPost, "/v1/rerank", nil)
			if form {
				req.Header.Set("Content-Type", formType+"; boundary=b")
			}
			r := FromURL(req)
			r.ReadBody(body, true)
			return r
		}
		before := read(body)
		renamed := bytes.Join(before.RenameBody(body, before.name(), "new"), nil)
		if len(before.mentions) == 0 && !bytes.Equal(renamed, body) {
			t.Fatalf("a body with no name became %q", renamed)
		}
		if !before.HasName() || before.unseen {
			return
		}
		if after := read(renamed); after.Model(func(name string) bool { return name == "new" }) == "" || after.unseen {
			t.Fatalf("%q became %q", body, renamed)
		}
	})
}
