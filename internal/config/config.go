// Package config reads weir.yaml, and writes the settings in effect.
//
// Reading has three stages. The YAML library parses the text into nodes (syntax.go). A decoder fills a
// [File] from them, and records the place where each setting is written (decode.go, scalar.go). The
// File is then validated (validate.go), and each finding is traced back to its place, so that one
// error can list every problem with its line (problems.go).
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

const maxFileSize = 1 << 20

// Load is [Parse] for the file at path and the process's environment. It also checks the files
// that the settings name.
func Load(path string) (File, error) {
	return load(path, File.validate, File.validateCertificates, File.validateKeyFiles, File.validatePriceFile)
}

// Reload is [Load] for a gateway that is running. It leaves each api_key_file and the price list to the
// engine, which keeps the last good contents of a file that it knows, and refuses a new one that has none.
func Reload(path string) (File, error) {
	return load(path, File.validate, File.validateCertificates)
}

func load(path string, checks ...func(File) findings) (File, error) {
	data, err := Read(path)
	if err != nil {
		return File{}, err
	}
	return parse(path, data, os.LookupEnv, checks...)
}

// Read returns the bytes of a file. It stops one byte past the size limit, which is enough for parsing
// to refuse the file.
func Read(path string) ([]byte, error) {
	r, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(io.LimitReader(r, maxFileSize+1))
}

// Parse returns the settings in data, with each ${NAME} looked up in env. It fills in the gateway's own
// defaults, and leaves the engine's settings as they are written. If the settings are not valid, the
// error has a line for every problem, each beginning with name and a line number.
func Parse(name string, data []byte, env func(string) (string, bool)) (File, error) {
	return parse(name, data, env, File.validate)
}

// ForUpstream returns the settings that pass every model, with the caller's key, to one provider.
func ForUpstream(baseURL string) (File, error) {
	f := defaults()
	f.Providers = map[string]weir.Provider{"upstream": {BaseURL: baseURL}}
	f.Models = map[string]weir.Model{"*": {Provider: "upstream"}}
	if found := f.validate(); len(found) > 0 {
		// The URL is the only setting that can be wrong.
		return File{}, errors.New("the upstream URL " + found[0].Problem)
	}
	return f, nil
}

// parse runs the checks even if some values could not be read, so that every problem is listed at once.
func parse(name string, data []byte, env func(string) (string, bool), checks ...func(File) findings) (File, error) {
	if len(data) > maxFileSize {
		return File{}, fmt.Errorf("%s: the file is larger than %s", name, formatBytes(maxFileSize))
	}
	root, err := document(name, data)
	if err != nil {
		return File{}, err
	}

	f := defaults()
	top := &place{node: root}
	d := decoder{env: env, budget: maxExpansion}
	d.decode(top, root, reflect.ValueOf(&f).Elem())
	if err := d.checkExpansion(name); err != nil {
		return File{}, err
	}
	f.fromVariables = d.fromVariables

	for _, check := range checks {
		for _, finding := range check(f) {
			d.problems.addFinding(top, finding)
		}
	}
	if len(d.problems) > 0 {
		return File{}, d.problems.report(name)
	}
	return f, nil
}
