package alert

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir/weir/internal/atomicfile"
)

// savedIncident is an element of the JSON array in a Notifier's file. Later releases must be able to read it.
type savedIncident struct {
	Firing Alert     `json:"firing"`
	Renews time.Time `json:"renews,omitzero"` // of a budget
}

// fileFormat is the version of savedFile.
const fileFormat = 1

type savedFile struct {
	Format    int             `json:"format"`
	Incidents []savedIncident `json:"incidents"`
}

// KeepIn takes up the incidents that were open when the file was last written, and keeps it up to date from
// then on. So an alert that fired before a restart is resolved after it. The file exists only while there is
// such an alert, and trouble with it is only logged.
func (n *Notifier) KeepIn(file string) {
	text, err := os.ReadFile(file)
	var stored savedFile
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	if stored.Format > fileFormat {
		n.log.Warn("open alerts not read or kept", "cause", "a later version of Weir wrote "+file)
		return
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		n.log.Warn("open alerts not read", "cause", err)
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	n.file = file
	n.saved = text
	for _, s := range stored.Incidents[:min(len(stored.Incidents), maxIncidents)] {
		k := key{kind: s.Firing.Kind, subject: s.Firing.Subject}
		i := &incident{firing: s.Firing, endsAt: s.Renews}
		// A new process announces these troubles if they last, but not their end if they do not.
		if k.kind == kindModelSlow || k.kind == kindRedisLost {
			i.endAfterQuiet(time.Now())
		}
		n.incidents[k] = i
	}
	n.open.Store(int64(len(n.incidents)))
}

// save writes the file, if the open incidents have changed.
func (n *Notifier) save() {
	n.saving.Lock()
	defer n.saving.Unlock()
	n.mu.Lock()
	file := n.file
	text := n.encodeLocked()
	unchanged := bytes.Equal(text, n.saved)
	n.saved = text
	n.mu.Unlock()

	if file == "" || unchanged {
		return
	}
	if err := replaceFile(file, text); err != nil {
		n.log.Warn("open alerts not saved", "cause", err)
	}
}

// encodeLocked returns what the file should hold, or nil if nobody has been told of an open incident.
func (n *Notifier) encodeLocked() []byte {
	if len(n.incidents) == 0 || len(n.senders) == 0 {
		return nil
	}
	saved := make([]savedIncident, 0, len(n.incidents))
	for k, i := range n.incidents {
		s := savedIncident{Firing: i.firing}
		if k.kind == kindBudget80 || k.kind == kindBudget100 {
			s.Renews = i.endsAt
		}
		saved = append(saved, s)
	}
	slices.SortFunc(saved, func(a, b savedIncident) int { return cmp.Compare(a.Firing.ID, b.Firing.ID) })
	text, _ := json.Marshal(savedFile{Format: fileFormat, Incidents: saved}) // Strings and times always encode.
	return text
}

// replaceFile gives a file new contents in one step, or removes it if there are none.
func replaceFile(file string, text []byte) error {
	if text == nil {
		return os.Remove(file)
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return atomicfile.Replace(file, file+".new", 0o600, func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	})
}
