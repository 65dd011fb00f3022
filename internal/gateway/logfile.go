package gateway

import (
	"os"
	"sync/atomic"
)

// logFile appends to the file that has a certain path at the time. So a log that is rotated needs no signal:
// one that is renamed or removed is opened afresh, and one that is truncated goes on from its new end.
// Close may run beside Write, but Write not beside itself.
type logFile struct {
	path string
	file atomic.Pointer[os.File]
}

func openLogFile(path string) (*logFile, error) {
	l := &logFile{path: path}
	return l, l.open()
}

func (l *logFile) open() error {
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
	if err != nil {
		return err
	}
	if old := l.file.Swap(file); old != nil {
		old.Close()
	}
	return nil
}

// Write appends p. If a new file is needed and cannot be made, the old one is better than none.
func (l *logFile) Write(p []byte) (int, error) {
	if l.hasMoved() {
		_ = l.open()
	}
	return l.file.Load().Write(p)
}

func (l *logFile) hasMoved() bool {
	held, err := l.file.Load().Stat()
	if err != nil {
		return false // It has been closed, and must stay so.
	}
	named, err := os.Stat(l.path)
	return err != nil || !os.SameFile(held, named)
}

func (l *logFile) Close() error { return l.file.Load().Close() }
