package outbound

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"
)

// A connection that dies silently is found by TCP keep-alives and, under HTTP/2, by pings.
// Otherwise every retry would hang on it.
const (
	keepAlive   = 15 * time.Second
	pingAfter   = 15 * time.Second
	pingTimeout = 10 * time.Second
)

// PoolSettings describe the connections to one provider. A zero limit means none.
type PoolSettings struct {
	Connections     int
	IdleConnections int
	IdleTime        time.Duration
	ConnectTimeout  time.Duration
	// Proxy is nil to go by the environment.
	Proxy *url.URL
	// CAFile, if not empty, names a PEM file of authorities to trust besides the system's.
	CAFile string
}

// NewPool returns a pool of keep-alive connections. It fails only if the CAFile is of no use.
func NewPool(s PoolSettings) (*http.Transport, error) {
	dialer := &dialer{Dialer: net.Dialer{Timeout: s.ConnectTimeout, KeepAlive: keepAlive}}
	pool := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         dialer.dial,
		TLSHandshakeTimeout: s.ConnectTimeout,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout},
		MaxConnsPerHost:     s.Connections,
		MaxIdleConns:        s.IdleConnections,
		MaxIdleConnsPerHost: cmp.Or(s.IdleConnections, math.MaxInt), // net/http takes zero for two
		IdleConnTimeout:     s.IdleTime,
	}
	if s.Proxy != nil {
		pool.Proxy = http.ProxyURL(s.Proxy)
	}
	if s.CAFile != "" {
		roots, err := rootsWith(s.CAFile)
		if err != nil {
			return nil, err
		}
		pool.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return pool, nil
}

// rootsWith returns the system's certificate authorities together with those in a file.
func rootsWith(file string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, errors.New(file + " holds no PEM certificate")
	}
	return roots, nil
}
