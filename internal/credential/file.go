package credential

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/redact"
)

const (
	// maxKeyFile leaves room for a large signed token.
	maxKeyFile = 16 << 10
	// rereadEvery is how often calls look whether the file has changed.
	rereadEvery = time.Second

	byteOrderMark = "\uFEFF"
)

// File is the [Keeper] of a key in a file. It compares contents, which works on every file system and
// through links. While the file holds no key, the last good one stays in use.
type File struct {
	path    string
	secrets redact.Secrets
	grant   atomic.Pointer[Grant]
	readAt  atomic.Pointer[time.Time]
}

// OpenFile reads the first key. That and every later one are added to secrets.
func OpenFile(path string, secrets redact.Secrets) (*File, error) {
	f := &File{path: path, secrets: secrets}
	f.readAt.Store(new(time.Now()))
	if err := f.read(); err != nil {
		return nil, err
	}
	return f, nil
}

// Current returns the key. It is the same pointer for as long as the key is the same. One caller a
// second reads the file first, and the others do not wait for it.
func (f *File) Current() *Grant {
	last := f.readAt.Load()
	if time.Since(*last) >= rereadEvery && f.readAt.CompareAndSwap(last, new(time.Now())) {
		_ = f.read() // The last good key stays.
	}
	return f.grant.Load()
}

// Get implements [Keeper].
func (f *File) Get(context.Context) (*Grant, error) { return f.Current(), nil }

// Renew implements [Keeper].
func (f *File) Renew(_ context.Context, refused *Grant) (bool, error) {
	_ = f.read() // The last good key stays.
	return f.grant.Load().Key != refused.Key, nil
}

func (f *File) read() error {
	old := f.grant.Load()
	key, err := ReadKey(f.path)
	if err != nil {
		return err
	}
	if old == nil || old.Key != key {
		f.secrets.Add(key)
		// If another reader has been quicker, what it found may be newer.
		f.grant.CompareAndSwap(old, &Grant{Key: key, Secrets: []string{key}})
	}
	return nil
}

// ReadKey returns the key in a file, without the space around it. Its errors never quote the contents.
func ReadKey(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		// A pipe cannot be read again, and opening one can block for ever.
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxKeyFile+1))
	if err != nil {
		return "", err
	}

	key := strings.TrimSpace(strings.TrimPrefix(string(text), byteOrderMark))
	switch {
	case len(text) > maxKeyFile:
		return "", fmt.Errorf("%s is larger than %d KiB, which is too large for a key", path, maxKeyFile>>10)
	case key == "":
		return "", fmt.Errorf("%s is empty", path)
	case strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }):
		return "", fmt.Errorf("%s must hold only the key, as one line of ASCII text", path)
	}
	return key, nil
}
