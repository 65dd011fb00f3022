package dashboard

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
)

// Lock is why a browser may not see the dashboard.
type Lock string

// The locks. locked.html has a passage for each.
const (
	KeyMissing  Lock = "key missing"
	KeyWrong    Lock = "key wrong"
	KeyUnset    Lock = "key unset" // the gateway needs an admin key, and has none
	HostForeign Lock = "host foreign"
)

var lockTitles = map[Lock]string{
	KeyMissing:  "This page needs the admin key",
	KeyWrong:    "That admin key is wrong",
	KeyUnset:    "This gateway has no admin key",
	HostForeign: "This gateway does not know this address",
}

var (
	//go:embed locked.html
	lockedHTML string
	//go:embed locked.css
	lockedCSS string

	lockedPage = template.Must(template.New("locked").Parse(lockedHTML))
)

// ServeLocked answers with a page that says why the dashboard is closed, and what opens it. The page holds
// its own style, since the dashboard's files are closed too.
func ServeLocked(w http.ResponseWriter, status int, lock Lock) {
	digest := sha256.Sum256([]byte(lockedCSS))
	style := "'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
	h := w.Header()
	h.Set("Content-Security-Policy", "default-src 'none'; img-src data:; style-src "+style+"; frame-ancestors 'none'")
	h.Set("Content-Type", "text/html; charset=utf-8")
	h.Set("Cache-Control", "no-store")
	w.WriteHeader(status)

	page := struct {
		Lock  Lock
		Title string
		Style template.CSS
	}{lock, lockTitles[lock], template.CSS(lockedCSS)}
	_ = lockedPage.Execute(w, page) // It fails only if the browser has left.
}
