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
	fileName  = "spend.db"
	format    = "1"
	saveEvery = 500 * time.Millisecond
	// lockTimeout is how long Open waits for another process to let go of the file.
	lockTimeout = time.Second
)

// The names in the file.
const (
	metaBucket   = "meta"
	formatKey    = "format"
	totalsBucket = "totals"
)

// Store is a weir.Store that shares nothing. The zero Store is ready.
//
// It counts in memory, so no call waits for the disk. Once it is open, a goroutine saves the totals
// that have changed twice a second, and a crash loses no more than what came after the last save.
// Open and Close must not run at the same time as each other; the rest is safe for concurrent use.
type Store struct {
	fleet.Alone

	db      *bolt.DB              // nil until it is open
	saved   map[spend.Entry]int64 // the totals as of the last save; only save touches it after Open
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
	path := filepath.Join(dir, fileName)
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockTimeout})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return fmt.Errorf("%s is in use by another process; replicas share spend through Redis", path)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := db.Update(s.load); err != nil {
		db.Close()
		return fmt.Errorf("%s: %w", path, err)
	}
	s.db = db
	s.saved = s.Totals()
	s.stop = make(chan struct{})
	s.running.Go(func() { s.keepSaving(onChange) })
	return nil
}

// load reads every total into memory, or makes the buckets if the file is new.
func (s *Store) load(tx *bolt.Tx) error {
	meta := tx.Bucket([]byte(metaBucket))
	if meta == nil {
		return createBuckets(tx)
	}
	if found := string(meta.Get([]byte(formatKey))); found != format {
		return fmt.Errorf("its format is %q, which a later version of Weir wrote; this one reads %q", found, format)
	}
	return tx.Bucket([]byte(totalsBucket)).ForEach(func(key, value []byte) error {
		total, err := strconv.ParseInt(string(value), 10, 64)
		if err != nil {
			return fmt.Errorf("the total of %q is damaged", key)
		}
		s.Set(entryOf(key), total)
		return nil
	})
}

func createBuckets(tx *bolt.Tx) error {
	meta, err := tx.CreateBucket([]byte(metaBucket))
	if err != nil {
		return err
	}
	if _, err := tx.CreateBucket([]byte(totalsBucket)); err != nil {
		return err
	}
	return meta.Put([]byte(formatKey), []byte(format))
}

// keyOf puts the period first, because a client's name may hold spaces and a period's does not.
func keyOf(e spend.Entry) []byte { return []byte(e.Period + " " + e.Client) }

func entryOf(key []byte) spend.Entry {
	period, client, _ := strings.Cut(string(key), " ")
	return spend.Entry{Client: client, Period: period}
}

// keepSaving saves regularly until the Store is closed.
func (s *Store) keepSaving(onChange func(error)) {
	ticker := time.NewTicker(saveEvery)
	defer ticker.Stop()
	wasFailing := false
	for {
		select {
		case <-s.stop:
			return
		case <-ticker.C:
		}
		err := s.save()
		failing := err != nil
		if failing != wasFailing {
			onChange(err)
		}
		wasFailing = failing
	}
}

// save writes the totals that have changed. It deletes nothing: periods that memory has forgotten
// stay in the file, as a record.
func (s *Store) save() error {
	totals := s.Totals()
	var changed []spend.Entry
	for e, total := range totals {
		if s.saved[e] != total {
			changed = append(changed, e)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	err := s.db.Update(func(tx *bolt.Tx) error {
		bucket := tx.Bucket([]byte(totalsBucket))
		for _, e := range changed {
			if err := bucket.Put(keyOf(e), strconv.AppendInt(nil, totals[e], 10)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.saved = totals
	return nil
}

// unsaved returns what has been spent since the last save that worked.
func (s *Store) unsaved() spend.Unsaved {
	unsaved := spend.Unsaved{}
	for e, total := range s.Totals() {
		unsaved[e] = total - s.saved[e]
	}
	return unsaved
}

// Close saves for the last time. If that fails, the error says how much spend is lost.
func (s *Store) Close() error {
	if s.db == nil {
		return nil
	}
	close(s.stop)
	s.running.Wait()
	err := s.save()
	return errors.Join(s.unsaved().Explain(err), s.db.Close())
}
