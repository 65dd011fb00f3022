package outbound

import (
	"errors"
	"slices"
	"syscall"
)

// shortages are the errors of a process or a machine that has run out of files, ports or memory.
var shortages = []error{syscall.EMFILE, syscall.ENFILE, syscall.EADDRNOTAVAIL, syscall.ENOBUFS, syscall.ENOMEM}

// OutOfResources reports whether err says nothing of the server, since no connection could even be begun.
func OutOfResources(err error) bool {
	return slices.ContainsFunc(shortages, func(shortage error) bool { return errors.Is(err, shortage) })
}
