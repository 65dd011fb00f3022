package config

import (
	"os"
	"reflect"
)

// Storage is where a gateway keeps what outlasts it.
type Storage struct {
	DataDir string `yaml:"data_dir"`
	Redis   Redis  `yaml:"redis"`
}

// DefaultStorage returns that of a gateway which has no file.
func DefaultStorage() Storage { return Storage{DataDir: defaultDataDir} }

// LoadStorage reads only the keys of a file that say where its gateway keeps things. Whoever wants to look
// there therefore needs neither the providers' keys in the environment, nor the files that hold them.
func LoadStorage(path string) (Storage, error) {
	data, err := Read(path)
	if err != nil {
		return Storage{}, err
	}
	root, err := document(path, data)
	if err != nil {
		return Storage{}, err
	}

	storage := DefaultStorage()
	top := &place{node: root}
	d := decoder{env: os.LookupEnv, budget: maxExpansion}
	for _, e := range d.entries(top, root) {
		if field := fieldFor(reflect.ValueOf(&storage).Elem(), e.key.Value); field.IsValid() {
			d.decode(top.addChild(e.key.Value, e.key), e.value, field)
		}
	}
	if err := d.checkExpansion(path); err != nil {
		return Storage{}, err
	}
	for _, finding := range (File{Redis: storage.Redis}).validateRedis() {
		d.problems.addFinding(top, finding)
	}
	if len(d.problems) > 0 {
		return Storage{}, d.problems.report(path)
	}
	return storage, nil
}
