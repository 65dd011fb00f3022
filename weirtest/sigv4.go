package weirtest

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	sigV4Algorithm  = "AWS4-HMAC-SHA256"
	sigV4TimeLayout = "20060102T150405Z"
	sigV4MaxSkew    = 5 * time.Minute
)

var (
	sigV4Header = regexp.MustCompile(`^` + sigV4Algorithm + ` Credential=([^/]+)/(\d{8})/([^/]+)/([^/]+)/aws4_request, ?` +
		`SignedHeaders=([^,]+), ?Signature=([0-9a-f]{64})$`)
	// bedrockHost matches the hosts that tell which service and region a signature has to be for.
	bedrockHost = regexp.MustCompile(`^(bedrock-mantle|bedrock)(?:-runtime)?\.([a-z0-9-]+)\.(?:amazonaws\.com|api\.aws)$`)
)

// sigV4 is what the Authorization header of a request says under AWS Signature Version 4.
type sigV4 struct {
	keyID, date, region, service string
	headers                      []string // the names of those that are signed
	signature                    string
}

// parseSigV4 returns a request's signature, if it has one that is well formed.
func parseSigV4(r *http.Request) (sigV4, bool) {
	m := sigV4Header.FindStringSubmatch(r.Header.Get("Authorization"))
	if m == nil {
		return sigV4{}, false
	}
	return sigV4{keyID: m[1], date: m[2], region: m[3], service: m[4], headers: strings.Split(m[5], ";"), signature: m[6]}, true
}

// verify returns what is wrong with the signature, or nil if the secret made it for this very request.
func (s sigV4) verify(r *http.Request, body []byte, secret string, now time.Time) *apiError {
	stamp := r.Header.Get("X-Amz-Date")
	signedAt, err := time.Parse(sigV4TimeLayout, stamp)
	switch {
	case err != nil, !strings.HasPrefix(stamp, s.date):
		return invalidSignature("X-Amz-Date must be a time on the date of the credential's scope.")
	case now.Sub(signedAt).Abs() > sigV4MaxSkew:
		return invalidSignature("Signature expired: " + stamp + " is over 5 minutes from now.")
	case !slices.Contains(s.headers, "host"):
		return invalidSignature("'Host' must be a 'SignedHeader' in the AWS Authorization.")
	case !s.isScopedTo(r):
		return invalidSignature("Credential should be scoped to the correct service and region.")
	}

	scope := []string{s.date, s.region, s.service, "aws4_request"}
	key := []byte("AWS4" + secret)
	for _, part := range scope {
		key = hmacSHA256(key, part)
	}
	toSign := []string{sigV4Algorithm, stamp, strings.Join(scope, "/"), hexSHA256(s.canonicalRequest(r, body))}
	if s.signature != hex.EncodeToString(hmacSHA256(key, strings.Join(toSign, "\n"))) {
		return invalidSignature("The request signature we calculated does not match the signature you provided.")
	}
	return nil
}

// isScopedTo reports whether the signature is for the service and region that the request went to. At
// a host that is not Amazon's, only the path tells anything.
func (s sigV4) isScopedTo(r *http.Request) bool {
	if m := bedrockHost.FindStringSubmatch(hostOf(r)); m != nil {
		return s.service == m[1] && s.region == m[2]
	}
	return s.service == "bedrock" || (s.service == "bedrock-mantle" && bedrockPlainPath.MatchString(r.URL.Path))
}

func (s sigV4) canonicalRequest(r *http.Request, body []byte) []byte {
	// Every service but S3 escapes the path again, on top of the escapes that it was sent with.
	path := strings.ReplaceAll(sigV4Escape(r.URL.EscapedPath()), "%2F", "/")
	b := fmt.Appendf(nil, "%s\n%s\n%s\n", r.Method, path, canonicalQuery(r.URL.Query()))
	for _, name := range s.headers {
		b = fmt.Appendf(b, "%s:%s\n", name, canonicalHeader(r, name))
	}
	return fmt.Appendf(b, "\n%s\n%s", strings.Join(s.headers, ";"), hexSHA256(body))
}

func canonicalQuery(query url.Values) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(query)) {
		for _, value := range slices.Sorted(slices.Values(query[name])) {
			pairs = append(pairs, sigV4Escape(name)+"="+sigV4Escape(value))
		}
	}
	return strings.Join(pairs, "&")
}

func canonicalHeader(r *http.Request, name string) string {
	// net/http keeps these two outside the header's map.
	switch name {
	case "host":
		return hostOf(r)
	case "content-length":
		return strconv.FormatInt(r.ContentLength, 10)
	}
	var values []string
	for _, value := range r.Header.Values(name) {
		values = append(values, strings.Join(strings.Fields(value), " "))
	}
	return strings.Join(values, ",")
}

// sigV4Escape escapes all but the unreserved characters of RFC 3986.
func sigV4Escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

// hostOf returns the Host header that a request has, or would have if it crossed a socket.
func hostOf(r *http.Request) string { return cmp.Or(r.Host, r.URL.Host) }

func hmacSHA256(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func hexSHA256(b []byte) string { return fmt.Sprintf("%x", sha256.Sum256(b)) }

func invalidSignature(message string) *apiError {
	return &apiError{status: http.StatusForbidden, code: "InvalidSignatureException", message: message}
}
