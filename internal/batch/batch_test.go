package batch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

// bare returns a line that is a request body.
func bare(text string) string {
	return `{"model":"m","max_tokens":20,"messages":[{"role":"user","content":"` + text + `"}]}` + "\n"
}

// wrapped returns a line in OpenAI's batch format.
func wrapped(id, text string) string {
	return `{"custom_id":"` + id + `","method":"POST","url":"/v1/chat/completions","body":` + strings.TrimSpace(bare(text)) + "}\n"
}

// many returns n wrapped lines, whose ids are r0, r1 and so on.
func many(n int) (input string) {
	for i := range n {
		input += wrapped(fmt.Sprint("r", i), fmt.Sprint("Row ", i))
	}
	return input
}

// rig is a Job over files of its own and a simulated provider.
type rig struct {
	*testing.T
	Job
	provider *weirtest.Provider
	said     bytes.Buffer // the log and the summary of the latest run
}

// scenario runs f on virtual time, with a provider whose calls take a second and cost 16 cents.
func scenario(t *testing.T, name, input string, f func(*rig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			r := &rig{T: t, provider: weirtest.New(weirtest.Config{FirstToken: time.Second})}
			r.Job = Job{
				Input:       filepath.Join(dir, "in"),
				Output:      filepath.Join(dir, "out"),
				URL:         "/v1/chat/completions",
				Concurrency: 100,
				Log:         &r.said,
				Config: weir.Config{
					Base:      r.provider,
					Defaults:  weir.Policy{Timeouts: weir.Timeouts{Attempt: new(20 * time.Second)}},
					Providers: map[string]weir.Provider{"p": {BaseURL: "http://localhost/v1", APIKey: "key"}},
					Models:    map[string]weir.Model{"m": {Provider: "p", Price: &weir.Price{Output: 10_000}}},
				},
			}
			r.put(r.Input, input)
			f(r)
		})
	})
}

func (r *rig) put(path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) output() string {
	text, _ := os.ReadFile(r.Output)
	return string(text)
}

// want checks a run's exit status, and that it said each of says.
func (r *rig) want(err error, status int, says ...string) {
	r.Helper()
	got := 0
	if e, ok := errors.AsType[*Incomplete](err); ok {
		got = e.ExitCode()
	} else if err != nil {
		got = 1
	}
	said := fmt.Sprint(&r.said, err)
	r.said.Reset()
	missing := func(part string) bool { return !strings.Contains(said, part) }
	if got != status || slices.ContainsFunc(says, missing) {
		r.Fatalf("status %d, want %d and %q:\n%s", got, status, says, said)
	}
}

func (r *rig) run(status int, says ...string) {
	r.Helper()
	r.want(r.Job.Run(r.Context(), &r.said), status, says...)
}

// results checks the output, cut down to a path and sorted.
func (r *rig) results(path, want string) {
	r.Helper()
	var got []string
	for line := range strings.Lines(r.output()) {
		got = append(got, gjson.Get(line, path).String())
	}
	slices.Sort(got)
	if strings.Join(got, " ") != want {
		r.Errorf("got  %s\nwant %s", strings.Join(got, " "), want)
	}
}

func (r *rig) answers(n int) {
	r.Helper()
	if got := r.provider.Stats().Answered; got != n {
		r.Errorf("the provider answered %d, want %d", got, n)
	}
}

func TestRows(t *testing.T) {
	clean := bare("é") + wrapped("a", "語") + bare("x")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	scenario(t, "files as they are saved", clean, func(r *rig) {
		r.run(0, "3 rows: 3 answered, 0 failed, 0 left", "$0.48")
		r.results("[custom_id,response.status_code,response.body.object,error]", `["1",200,"chat.completion",null] ["3",200,"chat.completion",null] ["a",200,"chat.completion",null]`)
		for _, same := range []string{"\ufeff" + clean, "\n" + strings.ReplaceAll(clean, "\n", " \r\n\r\n"), utf16, strings.TrimSpace(strings.ReplaceAll(clean, `":`, `": `))} {
			r.put(r.Input, same)
			r.run(0, "This run did 0")
		}
	})
	bad := "\n{\"model\"\n[1]\n" + bare("\xff") + `{"custom_id":"s","body":{"model":"m","stream":true}}` + "\n" + `{"body":{}}` + "\n" +
		`{"custom_id":"u","url":"http://localhost/v1/responses","body":{}}` + "\n" + `{"model":"x"}` + "\n" + `{"model":"m","input":"a"}` + "\n" + bare(strings.Repeat("x", 99_000))
	scenario(t, "bad ones do not stop the rest", bare("a")+bad, func(r *rig) {
		r.Config.MaxBody = 9000
		r.run(2, "1 answered, 9 failed", "in:3: the row is not one JSON", "in:4: the row is not a JSON object", "in:5: the row is not UTF-8", "in:6: a batch cannot stream",
			`in:7: "custom_id"`, `in:8: "url" must be a path`, `in:9: the configuration has no model or route "x"`, "in:10: a chat request needs", "in:11: the row is over")
		r.put(r.Input, bare("a")+bare("mended"))
		r.run(0)
		r.results("custom_id", "1 2")
		r.answers(2)
	})
	scenario(t, "a repeated id stops all", many(3)+wrapped("r1", "again"), func(r *rig) {
		r.run(1, `in:4: the id "r1" is also on line 2`)
		r.answers(0)
	})
	scenario(t, "dry run", many(600)+"{\n", func(r *rig) {
		r.Config.Defaults.Limits.RPM = new(60)
		r.want(r.DryRun(&r.said), 2, "600 to send, 1 bad", "12000", "$120.00", "10m4s", "limits.rpm")
		if _, err := os.Stat(r.Output); err == nil || r.provider.Stats().Calls > 0 {
			r.Error("it did something")
		}
	})
}

func TestResume(t *testing.T) {
	scenario(t, "after an interruption", many(100), func(r *rig) {
		ctx, cancel := context.WithCancel(r.Context())
		time.AfterFunc(2500*time.Millisecond, cancel)
		r.want(r.Job.Run(ctx, &r.said), 3, "24 answered", "interrupted")
		r.run(0, "100 answered", "This run did 76")
		r.answers(100)
	})
	scenario(t, "wherever the last line is torn", many(2), func(r *rig) {
		r.run(0)
		whole := r.output()
		// The cuts are close together at both ends of the file. Every other one is followed by a zero.
		for cut := 0; cut < len(whole); cut += 1 + min(cut/20, len(whole)-cut-2) {
			r.put(r.Output, whole[:cut]+strings.Repeat("\x00", cut%2))
			r.run(0)
			r.results("custom_id", "r0 r1")
			if cut > len(whole)-3 {
				break
			}
		}
		r.put(r.Output, strings.TrimSpace(whole))
		r.put(r.Input, many(3))
		r.run(0, "This run did 1")
		r.results("custom_id", "r0 r1 r2")
	})
	scenario(t, "from format 1", wrapped("a", "Hi"), func(r *rig) {
		r.put(r.Output, `{"id":"batch_req_1","custom_id":"a","response":{"status_code":200,"request_id":"r","body":{}},"error":null,`+
			`"weir":{"format":1,"checksum":"761924467992520e","model":"m","attempts":1,"cost":1.50}}`+"\n")
		r.run(0, "This run did 0", "$1.50")
	})
	scenario(t, "a changed row", many(2), func(r *rig) {
		r.run(0)
		r.put(r.Input, many(1)+wrapped("r1", "Changed"))
		r.run(1, `in:2: row "r1"`, "--redo-changed")
		r.RedoChanged = true
		r.run(0, "This run did 1")
		r.results("custom_id", "r0 r1")
	})
	scenario(t, "an answer outlasts its model", many(2)+`{"model":"n","messages":[]}`, func(r *rig) {
		r.Config.Models["n"] = r.Config.Models["m"]
		r.run(0)
		delete(r.Config.Models, "m")
		r.RedoChanged = true
		r.run(0, "3 answered", "This run did 0")
	})
	scenario(t, "failed rows, only when asked", many(3), func(r *rig) {
		r.provider.SetScript(weirtest.Always(weirtest.Status(400)).First(1))
		r.run(2, "1 of the rows failed")
		r.run(2, "This run did 0")
		r.results("[response.status_code,error.code]", `[200] [200] [400,"caller_fault"]`)
		r.RetryFailed = true
		r.run(0, "This run did 1")
		r.results("response.status_code", "200 200 200")
	})
	scenario(t, "somebody else's file is left alone", many(1), func(r *rig) {
		for _, text := range []string{"notes", `{"custom_id":"r0"}` + "\n", `{"weir":{"format":2}}` + "\n"} {
			r.put(r.Output, text)
			r.run(1, "out:1")
			if r.output() != text {
				r.Errorf("%q became %q", text, r.output())
			}
		}
		r.Output = r.Input
		r.run(1, "not the input")
	})
	scenario(t, "a second run is kept out", many(20), func(r *rig) {
		second := r.Job
		time.AfterFunc(time.Second/2, func() {
			if err := second.Run(r.Context(), nil); err == nil || !strings.Contains(err.Error(), "another run") {
				r.Error(err)
			}
		})
		r.run(0)
		r.answers(20)
	})
}

func TestTroubles(t *testing.T) {
	// A model that has been down is found to be back by one check, which is paid for beside the rows.
	for status, checks := range map[int]int{502: 1, 500: 1, 429: 0} {
		scenario(t, fmt.Sprint("an outage of ", status, " is waited out"), many(1000), func(r *rig) {
			r.provider.SetScript(weirtest.Always(weirtest.Status(status)).During(3*time.Second, 10*time.Minute))
			r.run(0, "1000 answered", "waiting for")
			r.answers(1000 + checks)
		})
	}
	scenario(t, "but not past --max-wait", many(20), func(r *rig) {
		r.provider.SetScript(weirtest.Always(weirtest.Drop()))
		r.MaxWait = time.Hour
		r.run(3, "20 left", "--max-wait")
	})
	scenario(t, "the whole quota is used", many(1000), func(r *rig) {
		r.provider.SetQuota(weirtest.Quota{RPM: 100, Window: weirtest.SlidingWindow})
		began := time.Now()
		r.run(0, `waiting for the quota of "m"`)
		// What is stated is spent at once, so it takes a refusal or two to find where each window ends.
		const windows = 10
		if took, refused := time.Since(began), r.provider.Stats().Refused; took > 618*time.Second || refused > 2*windows {
			r.Errorf("took %v, with %d refused", took, refused)
		}
	})
	scenario(t, "a row that draws a 403 fails alone", many(50)+bare("suspect")+strings.Repeat(bare("fine"), 50), func(r *rig) {
		r.provider.SetScript(func(c weirtest.Call) (f weirtest.Fault) {
			if bytes.Contains(c.Body, []byte("suspect")) {
				return weirtest.Status(403)
			}
			return f
		})
		r.run(2, "100 answered", " 1 failed, 0 left")
	})
	for _, fault := range []weirtest.Fault{weirtest.NoCredit(), weirtest.Status(401)} {
		scenario(t, "no credit or a bad key stops it", many(50), func(r *rig) {
			r.provider.SetScript(weirtest.Always(fault).During(time.Second/2, time.Hour))
			r.run(3, "0 failed", "no credit", "carry on")
			r.provider.SetScript(nil)
			r.run(0, "50 answered")
		})
	}
	scenario(t, "--max-cost holds over all runs", many(100), func(r *rig) {
		r.MaxCost = 5
		r.run(3, "31 answered", "$4.96", "--max-cost")
		r.run(3, "This run did 0")
		r.MaxCost = 20
		r.run(0, "$16.00")
	})
}

func FuzzRows(f *testing.F) {
	f.Add(bare("a") + wrapped("a", "b") + "{\n")
	c, _ := weir.Config{Models: map[string]weir.Model{"*": {}}, MaxBody: 200}.Resolve()
	j := &Job{Config: c, URL: "/v1/chat/completions"}
	f.Fuzz(func(t *testing.T, text string) {
		for l := range lines(strings.NewReader(text), 200) {
			l.text = bytes.TrimSpace(l.text)
			if len(l.text) == 0 {
				continue
			}
			r := j.readRow(l, 1)
			result := newResult(r)
			out := result.encode()
			foundAgain := gjson.GetBytes(out, "custom_id").Str == r.id && beginsResult(out)
			sendsBadJSON := r.problem == "" && !gjson.ValidBytes(r.request.Body)
			if !foundAgain || sendsBadJSON {
				t.Fatalf("%+v gave %s", r, out)
			}
		}
	})
}
