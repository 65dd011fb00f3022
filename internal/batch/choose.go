package batch

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/hooks"
	"github.com/weir/weir/internal/prefix"
)

// fallbackWait bounds a row's wait for a fallback's quota. It then looks whether its own model is back.
const fallbackWait = 5 * time.Second

// choice is a model that rows can go to.
type choice struct {
	key  string // in the configuration
	name string // in events and results, which differs if the key is a prefix
}

func choiceOf(key, requested string) choice {
	if prefix.Is(key) {
		return choice{key: key, name: requested}
	}
	return choice{key: key, name: key}
}

// healthOf returns what is known of a model. There is one for each that the input asks for, at most.
func (r *runner) healthOf(c choice) *health {
	h := r.models[c.name]
	if h == nil {
		h = &health{choice: c}
		r.models[c.name] = h
	}
	return h
}

// destination is the models that a round may go to. With none, its row has to wait.
type destination struct {
	models     []*health
	isFallback bool
}

func (d destination) steering() *hooks.Steering {
	s := new(hooks.Steering)
	for _, h := range d.models {
		s.Models = append(s.Models, h.key)
	}
	if d.isFallback {
		s.MaxWait = fallbackWait
	}
	return s
}

// named returns the model that an event names, or the first if it names none.
func (d destination) named(name string) *health {
	i := slices.IndexFunc(d.models, func(h *health) bool { return h.name == name })
	return d.models[max(i, 0)]
}

// choose returns where t's next round may go.
//
// A row's own models are the one that it names, or those that share the calls of a balanced route. It waits
// for their quota however long that takes. Only while all of them are down does it go to a fallback, and
// then to the first that is not. A name that the provider has never known in this run is likelier a mistake
// than a model withdrawn, and no fallback hides it.
func (r *runner) choose(t *task) destination {
	requested := t.row.request.Model
	var own destination
	allDown := true
	allMistaken := true
	for _, key := range r.job.priced.FirstModelsFor(requested) {
		h := r.healthOf(choiceOf(key, requested))
		allDown = allDown && h.isDown()
		allMistaken = allMistaken && h.isMissing() && h.answers == 0
		if h.takesRows() {
			own.models = append(own.models, h)
		}
	}
	if !allDown || allMistaken || r.job.NoFallback {
		return own
	}

	for _, key := range r.job.priced.ModelsFor(requested) {
		h := r.healthOf(choiceOf(key, requested))
		switch {
		case h.isDown(), slices.Contains(t.refusedBy, h):
		case h.takesRows():
			return destination{models: []*health{h}, isFallback: true}
		default:
			return destination{} // It is being checked.
		}
	}
	return destination{}
}
