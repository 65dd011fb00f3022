package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/alert"
	"github.com/weir/weir/weirredis"
)

// File is the contents of weir.yaml.
type File struct {
	// Listen is the gateway's address.
	Listen         string         `yaml:"listen"`
	TLS            TLS            `yaml:"tls"`
	AdminKey       string         `yaml:"admin_key" secret:"true"`
	AllowAnonymous bool           `yaml:"allow_anonymous"`
	AllowedHosts   []string       `yaml:"allowed_hosts"`
	Heartbeat      time.Duration  `yaml:"heartbeat"`
	Drain          Drain          `yaml:"drain"`
	DataDir        string         `yaml:"data_dir"`
	Redis          Redis          `yaml:"redis"`
	Alerts         []alert.Target `yaml:"alerts"`

	weir.Config `yaml:",inline"`
	// Clients hides the engine's, which have no keys.
	Clients map[string]Client `yaml:"clients"`
}

// defaults returns the File that sets nothing.
func defaults() File {
	return File{Listen: defaultListen, DataDir: "./weir-data", Drain: Drain{Timeout: 30 * time.Second}}
}

// Client is a user of the gateway.
type Client struct {
	Key         string `yaml:"key" secret:"true"`
	weir.Client `yaml:",inline"`
}

// Drain is how the gateway stops.
type Drain struct {
	Delay   time.Duration `yaml:"delay"`
	Timeout time.Duration `yaml:"timeout"`
}

// Engine returns the settings of the engine.
func (f File) Engine() weir.Config {
	c := f.Config
	c.Clients = map[string]weir.Client{}
	for name, k := range f.Clients {
		c.Clients[name] = k.Client
	}
	return c
}

// HoldsKeys reports whether a provider has, or may have, a credential.
func (f File) HoldsKeys() bool {
	for _, p := range f.Providers {
		if p.APIKey != "" || len(p.Headers) > 0 || strings.Contains(p.BaseURL, "key=") {
			return true
		}
	}
	return false
}

// HasBudgets reports whether a client has a budget.
func (f File) HasBudgets() bool {
	for _, k := range f.Clients {
		if k.Budget != nil {
			return true
		}
	}
	return false
}

// TLS names the gateway's certificate.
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

// Redis is where replicas keep what they share.
type Redis struct {
	URL    string `yaml:"url" secret:"url"`
	Prefix string `yaml:"prefix"`
	CAFile string `yaml:"ca_file"`
}

// Open connects to Redis.
func (r Redis) Open(onChange func(error)) (*weirredis.Store, error) {
	roots, err := authorities(r.CAFile)
	if err != nil {
		return nil, err
	}
	return weirredis.Open(r.URL, weirredis.Options{Prefix: r.Prefix, TLS: &tls.Config{RootCAs: roots}, OnChange: onChange})
}

// authorities reads a PEM file of certificate authorities. For no file it returns nil, the system's.
func authorities(file string) (*x509.CertPool, error) {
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
