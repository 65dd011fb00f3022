// Package config reads weir.yaml, and writes the settings in effect.
//
// Both directions are driven by the yaml tags of [File], so a new key needs only a field. A field
// tagged secret:"true" is masked when shown, and one tagged secret:"url" has its password
// and query masked.
package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"

	"github.com/weir/weir"
)

const (
	defaultListen = "127.0.0.1:8787"
	maxFileSize   = 1 << 20
)

// Load is [Parse] for the file at path and the process's environment. It also checks the files
// that the settings name.
func Load(path string) (File, error) {
	data, err := Read(path)
	if err != nil {
		return File{}, err
	}
	return parse(path, data, os.LookupEnv, File.validate, File.validateFiles)
}

// Read returns the bytes of a file, or just too many of them.
func Read(path string) ([]byte, error) {
	r, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(io.LimitReader(r, maxFileSize+1))
}

// Parse returns the valid settings in data as they are written, with only the gateway's own given defaults.
// Otherwise its error has a line for every problem, each beginning with name and a line number.
func Parse(name string, data []byte, env func(string) (string, bool)) (File, error) {
	return parse(name, data, env, File.validate)
}

// ForUpstream returns the settings that pass every model, with the caller's key, to one provider.
func ForUpstream(baseURL string) (File, error) {
	f := defaults()
	f.Providers = map[string]weir.Provider{"upstream": {BaseURL: baseURL}}
	f.Models = map[string]weir.Model{"*": {Provider: "upstream"}}
	if errs := f.validate(); len(errs) > 0 {
		return File{}, errors.New("the upstream URL " + errs[0].Problem)
	}
	return f, nil
}

func parse(name string, data []byte, env func(string) (string, bool), checks ...func(File) findings) (File, error) {
	if len(data) > maxFileSize {
		return File{}, fmt.Errorf("%s: the file is larger than %s", name, formatBytes(maxFileSize))
	}
	root, err := document(name, data)
	if err != nil {
		return File{}, err
	}
	f, top := defaults(), &place{node: root}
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
