// Package disk keeps the spend of a single process across restarts, in spend.db.
//
// The file is a bbolt database. Its bucket "meta" has "format", which is "1". Its bucket "totals" has a
// key for each period and client, as in "2026-12 search-team", whose value is the total in decimal,
// in the steps of weir.USD.
package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/weir/weir/internal/fleet"
	"github.com/weir/weir/internal/spend"
)

const (
	format    = "1"
	saveEvery = 500 * time.Millisecond
)

var meta, totals, formatKey = []byte("meta"), []byte("totals"), []byte("format")

// Store is a weir.Store that shares nothing. It counts in memory and, once it is open, saves what has
// changed twice a second. The zero Store is ready.
type Store struct {
	fleet.Alone

	db      *bolt.DB
	saved   map[spend.Entry]int64
	stop    chan struct{}
	running sync.WaitGroup
}

// Open loads the totals in dir and begins to save them, unless it has done so already. onChange is
// told when saving begins to fail, and nil when it works again.
func (s *Store) Open(dir string, onChange func(error)) error {
	if s.db != nil {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(dir, "spend.db")
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return fmt.Errorf("%s is in use by another process; replicas share spend through Redis", path)
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := db.Update(s.load); err != nil {
		db.Close()
		return fmt.Errorf("%s: %w", path, err)
	}
	s.db, s.saved, s.stop = db, s.Totals(), make(chan struct{})
	s.running.Go(func() {
		ticker := time.NewTicker(saveEvery)
		defer ticker.Stop()
		for failing := false; ; {
			select {
			case <-s.stop:
				return
			case <-ticker.C:
				if err := s.save(); failing != (err != nil) {
					failing = !failing
					onChange(err)
				}
			}
		}
	})
	return nil
}

func (s *Store) load(tx *bolt.Tx) error {
	if tx.Bucket(meta) == nil {
		m, err := tx.CreateBucket(meta)
		if err != nil {
			return err
		}
		_, err = tx.CreateBucket(totals)
		return errors.Join(err, m.Put(formatKey, []byte(format)))
	}
	if found := string(tx.Bucket(meta).Get(formatKey)); found != format {
		return fmt.Errorf("its format is %q, which a later version of Weir wrote; this one reads %q", found, format)
	}
	return tx.Bucket(totals).ForEach(func(key, value []byte) error {
		period, client, _ := strings.Cut(string(key), " ")
		total, err := strconv.ParseInt(string(value), 10, 64)
		if err != nil {
			return fmt.Errorf("the total of %q is damaged", key)
		}
		s.Set(spend.Entry{Client: client, Period: period}, total)
		return nil
	})
}

// save deletes nothing: periods that memory has forgotten stay in the file, as a record.
func (s *Store) save() error {
	now := s.Totals()
	var changed []spend.Entry
	for e, total := range now {
		if s.saved[e] != total {
			changed = append(changed, e)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	err := s.db.Update(func(tx *bolt.Tx) error {
		for _, e := range changed {
			if err := tx.Bucket(totals).Put([]byte(e.Period+" "+e.Client), strconv.AppendInt(nil, now[e], 10)); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		s.saved = now
	}
	return err
}

// Close saves for the last time.
func (s *Store) Close() error {
	if s.db == nil {
		return nil
	}
	close(s.stop)
	s.running.Wait()
	return errors.Join(s.save(), s.db.Close())
}
