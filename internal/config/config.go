// Package config reads weir.yaml, and writes the settings in effect.
//
// Both directions are driven by the yaml tags of [File], so a new key needs only a field. A field
// tagged secret:"true" is masked when shown, and one tagged secret:"url" has its password
// and query masked.
package config

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"reflect"
	"strconv"
	"strings"

	"github.com/weir/weir"
)

const (
	defaultListen = "127.0.0.1:8787"
	maxFileSize   = 1 << 20
)

// File is the contents of weir.yaml.
type File struct {
	// Listen is the gateway's address.
	Listen string `yaml:"listen"`
	Redis  Redis  `yaml:"redis"`

	weir.Config `yaml:",inline"`
}

// Redis is where replicas keep what they share.
type Redis struct {
	URL    string `yaml:"url" secret:"url"`
	Prefix string `yaml:"prefix"`
	CAFile string `yaml:"ca_file"`
}

// Load is [Parse] for the file at path and the process's environment. It also checks the files
// that the settings name.
func Load(path string) (File, error) {
	r, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	if err != nil {
		return File{}, err
	}
	return parse(path, data, os.LookupEnv, File.validate, File.validateFiles)
}

// Parse returns the valid settings in data as they are written, with only Listen given its default.
// Otherwise its error has a line for every problem, each beginning with name and a line number.
func Parse(name string, data []byte, env func(string) (string, bool)) (File, error) {
	return parse(name, data, env, File.validate)
}

// ForUpstream returns the settings that pass every model, with the caller's key, to one provider.
func ForUpstream(baseURL string) (File, error) {
	f := File{Listen: defaultListen}
	f.Providers = map[string]weir.Provider{"upstream": {BaseURL: baseURL}}
	f.Models = map[string]weir.Model{"*": {Provider: "upstream"}}
	if errs := f.validate(); len(errs) > 0 {
		return File{}, errors.New("the upstream URL " + errs[0].Problem)
	}
	return f, nil
}

func parse(name string, data []byte, env func(string) (string, bool), checks ...func(File) []*weir.ConfigError) (File, error) {
	if len(data) > maxFileSize {
		return File{}, fmt.Errorf("%s: the file is larger than %s", name, formatBytes(maxFileSize))
	}
	root, err := document(name, data)
	if err != nil {
		return File{}, err
	}
	f, top := File{Listen: defaultListen}, &place{node: root}
	d := decoder{env: env, budget: maxExpansion}
	d.decode(top, root, reflect.ValueOf(&f).Elem())
	if d.budget < 0 {
		return File{}, fmt.Errorf("%s: aliases and variables expand to more than %s", name, formatBytes(maxExpansion))
	}
	for _, check := range checks {
		for _, e := range check(f) {
			d.problems.locate(top, e)
		}
	}
	if len(d.problems) > 0 {
		return File{}, d.problems.report(name)
	}
	return f, nil
}

// validate adds to the engine's checks those of a program, whose requests have no URL of their own.
func (f File) validate() (errs []*weir.ConfigError) {
	fail := func(problem string, path ...string) {
		errs = append(errs, &weir.ConfigError{Path: path, Problem: problem})
	}
	_, port, _ := net.SplitHostPort(f.Listen)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		fail("must be a host and a port, as in "+defaultListen, "listen")
	}
	if u, err := url.Parse(f.Redis.URL); f.Redis != (Redis{}) && (err != nil || u.Host == "" || u.Scheme != "redis" && u.Scheme != "rediss") {
		fail("must be like redis://127.0.0.1:6379, or begin with rediss:// for TLS", "redis", "url")
	}
	if strings.ContainsAny(f.Redis.Prefix, "{}") {
		fail("must not hold braces", "redis", "prefix")
	}
	if len(f.Models) == 0 {
		fail(`at least one model is required; the name "*" stands for any`, "models")
	}
	for name, m := range f.Models {
		if m.Provider == "" {
			fail("is required", "models", name, "provider")
		}
	}
	_, err := f.Resolve()
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			e, _ := errors.AsType[*weir.ConfigError](err)
			errs = append(errs, e)
		}
	}
	return errs
}

func (f File) validateFiles() (errs []*weir.ConfigError) {
	check := func(file string, path ...string) {
		if _, err := Authorities(file); err != nil {
			errs = append(errs, &weir.ConfigError{Path: path, Problem: err.Error()})
		}
	}
	for name, p := range f.Providers {
		check(p.CAFile, "providers", name, "ca_file")
	}
	check(f.Redis.CAFile, "redis", "ca_file")
	return errs
}

// Authorities reads a PEM file of certificate authorities. For no file it returns nil, the system's.
func Authorities(file string) (*x509.CertPool, error) {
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
