package vendors

import (
	"net/url"
	"strings"
)

// apiVersion is the parameter by which Azure's SDKs choose a version of its API.
const apiVersion = "api-version"

// Query joins a caller's query to that of the vendor's base URL, whose parameters win.
func (v *Vendor) Query(base *url.URL, query string) string {
	if query == "" {
		return base.RawQuery
	}
	if !v.takesAPIVersion(base, query) {
		query = DropParameter(query, apiVersion)
	}
	for name := range base.Query() {
		query = DropParameter(query, name)
	}
	return strings.Trim(base.RawQuery+"&"+query, "&")
}

// takesAPIVersion reports whether the api-version in a query may go to the vendor.
func (v *Vendor) takesAPIVersion(base *url.URL, query string) bool {
	if !v.Deployments {
		return v == generic() // An unknown server may be a proxy for Azure.
	}
	// Azure's SDKs always send a date, which its v1 paths do not take.
	dated := strings.Contains(query, apiVersion+"=20")
	return !dated || !strings.HasSuffix(base.Path, "/v1")
}

// DropParameter returns a query without the named parameter. A valid query that lacks it comes back
// byte for byte. Any other is encoded afresh, since a part that cannot be parsed might hide it.
func DropParameter(query, name string) string {
	if query == "" {
		return ""
	}
	values, err := url.ParseQuery(query)
	if err == nil && !values.Has(name) {
		return query
	}
	values.Del(name)
	return values.Encode()
}
