package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/alert"
	"github.com/weir/weir/weirredis"
)

// These are the defaults of the gateway's own settings. The engine has its own.
const (
	defaultListen       = "127.0.0.1:8787"
	defaultDataDir      = "./weir-data"
	defaultDrainTimeout = 30 * time.Second
)

// File is the contents of weir.yaml: the engine's [weir.Config], and beside it the settings that only a
// gateway has. It is plain data, and is valid if it came from [Load], [Parse] or [ForUpstream].
// docs/configuration.md describes each key for operators.
type File struct {
	// Listen is the gateway's address.
	Listen string `yaml:"listen"`
	// TLS, unless it is zero, has the gateway serve HTTPS.
	TLS TLS `yaml:"tls"`
	// AdminKey guards the dashboard, the status and the metrics. Without one, they are served only on
	// loopback, and only if there are no clients.
	AdminKey string `yaml:"admin_key" secret:"true"`
	// AllowAnonymous lets a gateway that holds providers' keys listen off loopback with no clients.
	AllowAnonymous bool `yaml:"allow_anonymous"`
	// AllowedHosts are the names, besides loopback, that a request's Host or Origin may have where no
	// key is asked for. Web pages from a host that is named here get CORS answers.
	AllowedHosts []string `yaml:"allowed_hosts"`
	// Heartbeat is how long a stream may be silent before a ping is sent. Zero means no pings.
	Heartbeat time.Duration `yaml:"heartbeat"`
	// MaxConnections bounds the clients' connections. Zero means any number.
	MaxConnections int `yaml:"max_connections"`
	// Drain says how the gateway stops.
	Drain Drain `yaml:"drain"`
	// DataDir is where open alerts are saved, and spend and usage if there is no Redis.
	DataDir string `yaml:"data_dir"`
	// Redis, unless it is zero, is shared with other replicas.
	Redis Redis `yaml:"redis"`
	// Alerts are told of incidents.
	Alerts []alert.Target `yaml:"alerts"`

	weir.Config `yaml:",inline"`
	// Clients hides the field of that name in weir.Config, whose clients have no keys. Use
	// [File.Engine] for a weir.Config that has them.
	Clients map[string]Client `yaml:"clients"`

	// fromVariables has the values under params.set that hold a variable, and so may be secrets.
	fromVariables []string
}

// defaults returns the File that sets nothing.
func defaults() File {
	return File{
		Listen:  defaultListen,
		DataDir: defaultDataDir,
		Drain:   Drain{Timeout: defaultDrainTimeout},
	}
}

// Client is a user of the gateway: the engine's client, and the API keys by which it is recognised.
type Client struct {
	// Key is a key as the client sends it, whatever it looks like.
	Key string `yaml:"key" secret:"true"`
	// Keys are accepted as well as Key. Each is a key, or "sha256:" and the digest of one in hexadecimal.
	Keys []string `yaml:"keys" secret:"true"`

	weir.Client `yaml:",inline"`
}

// Drain is how the gateway stops.
type Drain struct {
	// Delay is how long new calls are still taken after the readiness probe begins to fail.
	Delay time.Duration `yaml:"delay"`
	// Timeout is how long the calls in flight are then given to end. Zero means no limit.
	Timeout time.Duration `yaml:"timeout"`
}

// Engine returns the settings of the engine.
func (f File) Engine() weir.Config {
	c := f.Config
	c.Providers = map[string]weir.Provider{}
	for name, p := range f.Providers {
		c.Providers[name] = withCredentials(p)
	}
	c.Clients = map[string]weir.Client{}
	for name, client := range f.Clients {
		c.Clients[name] = client.Client
	}
	return c
}

// HoldsKeys reports whether [HoldsKey] is true of any provider.
func (f File) HoldsKeys() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(f.Providers)), HoldsKey)
}

// HoldsKey reports whether a provider has, or may have, a credential. Any header could be one, and so
// could a parameter of the URL.
func HoldsKey(p weir.Provider) bool {
	hasCredentials := p.APIKey != "" || p.APIKeyFile != "" || p.Cloud != ""
	return hasCredentials || len(p.Headers) > 0 || strings.Contains(p.BaseURL, "key=")
}

// HasBudgets reports whether a client has a budget.
func (f File) HasBudgets() bool {
	for _, client := range f.Clients {
		if client.Budget != nil {
			return true
		}
	}
	return false
}

// TLS names the PEM files of the gateway's certificate and its private key.
type TLS struct {
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
}

// Load returns the certificate, or nil if there is none.
func (t TLS) Load() (*tls.Certificate, error) {
	switch {
	case t == TLS{}:
		return nil, nil
	case t.CertFile == "" || t.KeyFile == "":
		return nil, errors.New("needs both cert_file and key_file")
	}
	certificate, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
	return &certificate, err
}

// Redis is where replicas keep what they share: quotas, breakers, spend and usage.
type Redis struct {
	URL string `yaml:"url" secret:"url"`
	// Prefix begins every key, so that several fleets can use one server.
	Prefix string `yaml:"prefix"`
	// CAFile has the authorities that are trusted for a rediss:// URL. Empty means the system's.
	CAFile string `yaml:"ca_file"`
}

// Open connects to Redis. The store tells onChange why it has lost Redis, and nil when Redis is back.
func (r Redis) Open(onChange func(error)) (*weirredis.Store, error) {
	roots, err := loadCAs(r.CAFile)
	if err != nil {
		return nil, err
	}
	return weirredis.Open(r.URL, weirredis.Options{
		Prefix:   r.Prefix,
		TLS:      &tls.Config{RootCAs: roots},
		OnChange: onChange,
	})
}

// loadCAs reads a PEM file of certificate authorities. If no file is named it returns nil, which
// crypto/tls takes to mean the system's.
func loadCAs(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, errors.New(file + " holds no PEM certificate")
	}
	return pool, nil
}
