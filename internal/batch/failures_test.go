package batch

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/weirtest"
)

// poisoned returns a script under which the rows that say "poison" meet a fault.
func poisoned(fault weirtest.Fault) weirtest.Script {
	return func(c weirtest.Call) (none weirtest.Fault) {
		if bytes.Contains(c.Body, []byte("poison")) {
			return fault
		}
		return none
	}
}

func poison(rows int) string { return strings.Repeat(bare("poison"), rows) }

func fine(rows int) string { return strings.Repeat(bare("fine"), rows) }

func TestBadRowsFailAndTheJobEnds(t *testing.T) {
	testenv.Simulation(t)
	faults := map[string]weirtest.Fault{"500": weirtest.Status(500), "503": weirtest.Status(503), "a timeout": weirtest.BlackHole()}
	inputs := map[string]string{
		"first":     poison(20) + fine(30),
		"last":      fine(30) + poison(20),
		"together":  fine(30) + poison(120) + fine(30),
		"scattered": strings.Repeat(fine(5)+poison(1), 10),
		"all":       poison(20),
		"alone":     poison(1),
	}
	for kind, fault := range faults {
		for place, input := range inputs {
			scenario(t, kind+", "+place, input, func(r *rig) {
				backup := r.withBackup()
				r.provider.SetScript(poisoned(fault))
				r.MaxWait = time.Hour
				r.run(2, fmt.Sprintf("%d answered, %d failed, 0 left", strings.Count(input, "fine"), strings.Count(input, "poison")))
				r.calls(backup, 0)
			})
		}
	}
	scenario(t, "more of them than may wait", poison(maxWaiting+100)+fine(10), func(r *rig) {
		r.Config.Defaults.Retry.MaxRetries = new(0)
		r.provider.SetScript(poisoned(weirtest.Status(500)))
		began := time.Now()
		r.run(2, "10 answered", "0 left")
		r.within(began, 5*time.Minute)
	})
	scenario(t, "one at a time", fine(2)+poison(10)+fine(2), func(r *rig) {
		r.Concurrency = 1
		r.provider.SetScript(poisoned(weirtest.BlackHole()))
		r.run(2, "4 answered, 10 failed")
	})
	scenario(t, "a timeout is paid for four times", poison(1), func(r *rig) {
		r.provider.SetScript(poisoned(weirtest.BlackHole()))
		r.run(2)
		r.results("[weir.attempts,response.status_code]", "[4,504]")
	})
	scenario(t, "beside an outage", poison(5)+fine(200)+poison(5), func(r *rig) {
		bad := poisoned(weirtest.Status(500))
		outage := weirtest.Always(weirtest.Status(500)).During(3*time.Second, 10*time.Minute)
		r.provider.SetScript(outage.Or(bad))
		r.run(2, "200 answered, 10 failed")
	})
}

func TestAnOutageFailsNoRow(t *testing.T) {
	testenv.Simulation(t)
	for kind, fault := range map[string]weirtest.Fault{"500": weirtest.Status(500), "silence": weirtest.BlackHole(), "resets": weirtest.Drop()} {
		for _, rows := range []int{1, 40} {
			scenario(t, fmt.Sprint(kind, " from the start, with ", rows), many(rows), func(r *rig) {
				r.provider.SetScript(weirtest.Always(fault).During(0, 10*time.Minute))
				r.run(0, `"m" is down`, `"m" is back`)
			})
		}
	}
	scenario(t, "at the last row", many(9), func(r *rig) {
		r.provider.SetScript(weirtest.Always(weirtest.Status(500)).During(time.Second/2, 10*time.Minute))
		r.run(0)
	})
	for _, period := range []time.Duration{2 * time.Second, 7 * time.Second, 30 * time.Second} {
		scenario(t, fmt.Sprint("one that comes and goes every ", period), many(300), func(r *rig) {
			r.Concurrency = 10
			began := time.Now()
			r.provider.SetScript(func(weirtest.Call) (none weirtest.Fault) {
				if time.Since(began)/period%2 == 1 {
					return weirtest.Status(500)
				}
				return none
			})
			r.run(0)
		})
	}
	scenario(t, "half of all calls", many(400), func(r *rig) {
		r.provider.SetScript(weirtest.Always(weirtest.BlackHole()).Share(0.5, 1))
		r.run(0)
	})
}

// byHost sends each request to the provider for its host.
type byHost map[string]*weirtest.Provider

func (providers byHost) RoundTrip(req *http.Request) (*http.Response, error) {
	return providers[req.URL.Host].RoundTrip(req)
}

// withBackup gives the model "m" a fallback, "backup", whose calls cost a tenth as much.
func (r *rig) withBackup() *weirtest.Provider {
	backup := weirtest.New(weirtest.Config{FirstToken: time.Second})
	r.Config.Base = byHost{"localhost": r.provider, "localhost:2": backup}
	r.Config.Providers["q"] = weir.Provider{BaseURL: "http://localhost:2/v1", APIKey: "key"}
	r.Config.Models["backup"] = weir.Model{Provider: "q", Price: &weir.Price{Output: 1000}}
	r.Config.Routes = map[string]weir.Route{"both": {Models: []string{"m", "backup"}}}
	r.change("m", func(m *weir.Model) { m.Fallback = "both" })
	return backup
}

func (r *rig) change(name string, edit func(*weir.Model)) {
	m := r.Config.Models[name]
	edit(&m)
	r.Config.Models[name] = m
}

func (r *rig) calls(p *weirtest.Provider, want int) {
	r.Helper()
	if got := p.Stats().Calls; got != want {
		r.Errorf("a provider had %d calls, want %d", got, want)
	}
}

func (r *rig) within(began time.Time, most time.Duration) {
	r.Helper()
	if took := time.Since(began); took > most {
		r.Errorf("it took %v, want at most %v", took, most)
	}
}

// rowsOf counts the results of a model.
func (r *rig) rowsOf(model string) (n int) {
	for line := range strings.Lines(r.output()) {
		if gjson.Get(line, "weir.model").Str == model {
			n++
		}
	}
	return n
}

func TestAJobKeepsItsModel(t *testing.T) {
	troubles := map[string]func(*rig){
		"a configured quota": func(r *rig) { r.change("m", func(m *weir.Model) { m.Limits.RPM = new(20) }) },
		"a provider's quota": func(r *rig) { r.provider.SetQuota(weirtest.Quota{RPM: 20}) },
		"ten minutes of 429s": func(r *rig) {
			r.provider.SetScript(weirtest.Always(weirtest.Status(429)).During(time.Second, 10*time.Minute))
		},
		"a blip": func(r *rig) { r.provider.SetScript(weirtest.Always(weirtest.Status(503)).First(12)) },
		"slowness": func(r *rig) {
			r.Concurrency = 20
			r.Config.Defaults.Timeouts.Attempt = new(time.Hour)
			r.provider.SetScript(func(weirtest.Call) (none weirtest.Fault) {
				if r.provider.Stats().Answered > 50 {
					time.Sleep(time.Minute)
				}
				return none
			})
		},
	}
	for name, trouble := range troubles {
		scenario(t, "through "+name, many(150), func(r *rig) {
			backup := r.withBackup()
			trouble(r)
			r.run(0, `"m": 150 answered, 0 failed, $24.00`)
			r.calls(backup, 0)
		})
	}
	outage := weirtest.Always(weirtest.Status(503)).During(3*time.Second, 2*time.Minute)
	scenario(t, "but for an outage, which the summary and later runs count", many(400), func(r *rig) {
		r.withBackup()
		r.change("backup", func(m *weir.Model) { m.Limits.RPM = new(30) })
		r.provider.SetScript(outage)
		began := time.Now()
		r.run(0, `"m" is down: status 503`, `"m" is back`, `by "backup" for $`)
		// The backup's quota would take ten minutes over the rows that waited for it.
		r.within(began, 3*time.Minute)
		moved := r.rowsOf("backup")
		if moved < 30 || moved > 90 {
			r.Errorf("%d rows went to the backup in two minutes", moved)
		}
		r.run(0, fmt.Sprintf(`"backup": %d answered, 0 failed, %s`, moved, costText(weir.USD(moved)*weir.Dollar*16/1000, false)))
	})
	scenario(t, "and then too with --no-fallback", many(100), func(r *rig) {
		backup := r.withBackup()
		r.NoFallback = true
		r.provider.SetScript(outage)
		r.run(0, `waiting for "m" to come back`)
		r.calls(backup, 0)
	})
	scenario(t, "a row that the fallback refuses waits for its own", many(100)+poison(1), func(r *rig) {
		r.withBackup().SetScript(poisoned(weirtest.Status(400)))
		r.provider.SetScript(outage)
		r.run(0)
	})
	scenario(t, "no credit is an outage while there is a fallback", many(50), func(r *rig) {
		backup := r.withBackup()
		r.provider.SetScript(weirtest.Always(weirtest.NoCredit()))
		backup.SetScript(weirtest.Always(weirtest.NoCredit()))
		r.run(3, "0 failed", `"backup" has no credit`, `"m" has no credit`)
		backup.SetScript(nil)
		r.run(0, `"backup": 50 answered`)
	})
	scenario(t, "a balanced route's models are all its own", strings.ReplaceAll(many(200), `"m"`, `"pair"`), func(r *rig) {
		r.withBackup()
		r.Config.Routes["pair"] = weir.Route{Models: []string{"m", "backup"}, Order: weir.OrderBalanced}
		r.NoFallback = true
		r.run(0)
		if r.rowsOf("m") == 0 || r.rowsOf("backup") == 0 {
			r.Errorf("they had %d and %d rows", r.rowsOf("m"), r.rowsOf("backup"))
		}
		r.put(r.Output, "")
		r.provider.SetScript(weirtest.Always(weirtest.Status(503)))
		r.run(0, `"backup": 200 answered`)
	})
	scenario(t, "what a row cost on the model that it left stays with that model", many(1), func(r *rig) {
		r.withBackup()
		r.provider.SetScript(weirtest.Always(weirtest.BlackHole()))
		r.run(0)
		lost := gjson.Get(r.output(), "weir.cost_elsewhere.m").Float()
		r.run(0, `"backup": 1 answered, 0 failed, $0.0160`, fmt.Sprintf(`"m": 0 answered, 0 failed, $%.2f`, lost))
	})
}

func TestAnUnknownModelStopsTheJob(t *testing.T) {
	noSuchModel := weirtest.Status(404).WithError("model_not_found", "The model does not exist")
	for kind, fault := range map[string]weirtest.Fault{"no such model": noSuchModel, "no such path": weirtest.Status(404).WithError("", "Not Found")} {
		for setup, configure := range map[string]func(*rig){
			"listed":          func(*rig) {},
			"by a prefix":     func(r *rig) { r.Config.Models = map[string]weir.Model{"*": r.Config.Models["m"]} },
			"with a fallback": func(r *rig) { r.withBackup() },
		} {
			scenario(t, kind+", "+setup, many(50), func(r *rig) {
				configure(r)
				r.provider.SetScript(weirtest.Always(fault))
				began := time.Now()
				r.run(3, "0 answered, 0 failed", `does not know "m"`)
				r.within(began, 15*time.Second)
			})
		}
	}
	scenario(t, "but one that is withdrawn meanwhile is down", many(50), func(r *rig) {
		r.withBackup()
		r.provider.SetScript(weirtest.Always(noSuchModel).During(time.Second/2, time.Hour))
		r.run(0, `"m": 8 answered`, `"backup": 42 answered`)
	})
	scenario(t, "and one row's 404 is its own", fine(5)+poison(1), func(r *rig) {
		r.provider.SetScript(poisoned(weirtest.Status(404).WithError("", "No such file")))
		r.run(2, "5 answered, 1 failed")
	})
}

func TestARefusedCheckProvesNothing(t *testing.T) {
	refusePings := weirtest.Script(func(c weirtest.Call) (none weirtest.Fault) {
		if bytes.Contains(c.Body, []byte("Say OK")) {
			return weirtest.Status(400)
		}
		return none
	})
	for _, from := range []time.Duration{0, 2 * time.Second} {
		scenario(t, fmt.Sprint("in an outage from ", from), many(50), func(r *rig) {
			r.provider.SetScript(refusePings.Or(weirtest.Always(weirtest.Status(500)).During(from, 3*time.Minute)))
			r.run(0)
		})
	}
	scenario(t, "and a bad row still fails", fine(5)+poison(1), func(r *rig) {
		r.MaxWait = time.Hour
		r.provider.SetScript(refusePings.Or(poisoned(weirtest.Status(500))))
		r.run(2, "5 answered, 1 failed")
	})
	scenario(t, "nor does one too dear for --max-cost", strings.ReplaceAll(fine(30)+poison(1), "max_tokens", "max_completion_tokens"), func(r *rig) {
		r.MaxCost = 20
		r.provider.SetScript(poisoned(weirtest.Status(500)))
		began := time.Now()
		r.run(2, "30 answered, 1 failed")
		r.within(began, time.Minute)
	})
}

func TestARowThatTheFallbackCannotAnswer(t *testing.T) {
	scenario(t, "waits for its own model", poison(1)+many(30), func(r *rig) {
		r.withBackup().SetScript(poisoned(weirtest.Status(500)))
		r.provider.SetScript(weirtest.Always(weirtest.Status(503)).During(0, 5*time.Minute))
		r.run(0, `"m": 1 answered`)
	})
	scenario(t, "until --max-wait", poison(1)+many(30), func(r *rig) {
		r.withBackup().SetScript(poisoned(weirtest.Status(400)))
		r.provider.SetScript(weirtest.Always(weirtest.Status(503)))
		r.MaxWait = 5 * time.Minute
		ctx, cancel := context.WithTimeout(r.Context(), 2*r.MaxWait)
		defer cancel()
		r.want(r.Job.Run(ctx, &r.said), 3, "30 answered, 0 failed", "--max-wait")
	})
}

func TestAFewLuckyChecksFailNoRow(t *testing.T) {
	scenario(t, "on a model that then turns out flaky", poison(1), func(r *rig) {
		// The row's first four rounds time out, and so does every other check after the first four.
		var rounds, checks atomic.Int32
		r.provider.SetScript(func(c weirtest.Call) (none weirtest.Fault) {
			if bytes.Contains(c.Body, []byte("poison")) {
				if rounds.Add(1) <= 4 {
					return weirtest.BlackHole()
				}
			} else if n := checks.Add(1); n > 4 && n%2 == 1 {
				return weirtest.BlackHole()
			}
			return none
		})
		r.run(0)
	})
}

func TestAChecksFormatIsItsRows(t *testing.T) {
	for path, body := range map[string]string{
		"/v1/chat/completions":             `{"model":"m","messages":[{"role":"user","content":"poison"}]}`,
		"/v1/responses":                    `{"model":"m","input":"poison"}`,
		"/v1/embeddings":                   `{"model":"m","input":"poison"}`,
		"/v1/messages":                     `{"model":"m","max_tokens":9,"messages":[{"role":"user","content":"poison"}]}`,
		"/v1beta/models/m:generateContent": `{"contents":[{"role":"user","parts":[{"text":"poison"}]}]}`,
	} {
		scenario(t, path, body, func(r *rig) {
			r.URL = path
			r.provider.SetScript(poisoned(weirtest.Status(500)))
			r.run(2, "1 failed")
			r.answers(leastAnswers)
		})
	}
}

// aborting is a provider that bills the start of each answer, and then gives it up, until it is mended.
type aborting struct {
	mendedAt time.Time
	mended   http.RoundTripper
	calls    atomic.Int64
}

func (p *aborting) RoundTrip(req *http.Request) (*http.Response, error) {
	p.calls.Add(1)
	if time.Now().After(p.mendedAt) {
		return p.mended.RoundTrip(req)
	}
	reply := httptest.NewRecorder()
	reply.Header().Set("Content-Type", "application/json")
	fmt.Fprint(reply, `{"choices":[{"message":{"content":"It is"},"finish_reason":"abort"}],"usage":{"prompt_tokens":5,"completion_tokens":2}}`)
	return reply.Result(), nil
}

func TestAnswersThatBreakOff(t *testing.T) {
	scenario(t, "fail their row with no check", many(1), func(r *rig) {
		p := &aborting{mendedAt: time.Now().Add(time.Hour)}
		r.Config.Base = p
		r.run(2, "1 failed")
		r.results("weir.attempts", fmt.Sprint(p.calls.Load()))
	})
	scenario(t, "but are an outage when all do", many(30), func(r *rig) {
		r.Config.Base = &aborting{mendedAt: time.Now().Add(5 * time.Minute), mended: r.provider}
		r.run(0, `"m" is down`)
	})
}
