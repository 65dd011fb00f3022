package gateway

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func withDataDir(dir string) string { return models + fmt.Sprintf("data_dir: %q\n", dir) }

func wantNoFiles(t *testing.T, dir string) {
	t.Helper()
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil {
		t.Errorf("the folder has %v, %v", entries, err)
	}
}

func TestUsage(t *testing.T) {
	virtual(t, "a call shows at once, and once", func(t *testing.T) {
		r := newRecordingRig(t, withDataDir(t.TempDir()), weirtest.Config{}, Records{History: true})
		r.want(200, `"rows":[],`, "/usage", "")
		r.want(200, "", chatPath, plain)
		const row = `"rows":[{"model":"a","route":"chat","provider":"p","calls":1,"answered":1,`
		r.want(200, row, "/usage?by=route,provider,model", "")
		time.Sleep(time.Minute)
		r.want(200, row, "/usage?by=route,provider,model", "")
		r.want(200, `"rows":[],`, "/usage?until=1999-12-31", "")

		got := r.want(200, "2000-01-01,1,1,0,0,", "/usage?by=day&format=csv", "")
		if name := got.header.Get("Content-Disposition"); name != `attachment; filename="weir-usage-2000-01-01-to-2000-01-01.csv"` {
			t.Errorf("the file is %s", name)
		}
	})
	virtual(t, "it is guarded", func(t *testing.T) {
		r := newRig(t, models+"admin_key: root\nclients: {k: {key: k}}", weirtest.Config{})
		r.want(401, "admin_key", "/usage", "", "Authorization", "Bearer k")
		r.want(200, `"rows"`, "/usage", "", "Authorization", "Bearer root")
	})
	virtual(t, "a wrong question is refused", func(t *testing.T) {
		r := newRig(t, models, weirtest.Config{})
		for query, says := range map[string]string{
			"by=user":           "is not client, model",
			"since=yesterday":   "is not a day",
			"format=xml":        "is not json or csv",
			"client=search":     "there is no parameter",
			"by=day&by=model":   "more than once",
			"by=day;since=2000": "malformed",
		} {
			r.want(400, says, "/usage?"+query, "")
		}
	})
	virtual(t, "only a listed name is sure of a row", func(t *testing.T) {
		text := strings.Replace(models, "b: {", `"*": {provider: p}, b: {`, 1)
		r := newRig(t, text, weirtest.Config{Models: []string{"a"}})
		for i := range 250 {
			r.do(chatPath, strings.Replace(plain, "chat", fmt.Sprint("made-up-", i), 1))
		}
		r.do(chatPath, strings.Replace(plain, "chat", "b", 1))
		body := r.want(200, `{"model":"(other)","calls":50,`, "/usage?by=model", "").body
		if !strings.Contains(body, `{"model":"b","calls":1,"answered":0,"failed":1,`) {
			t.Errorf("the listed model has no row: %.300s", body)
		}
	})
	virtual(t, "a gateway that keeps no records, or has no calls, writes nothing", func(t *testing.T) {
		dir := t.TempDir()
		demo := newRig(t, withDataDir(dir), weirtest.Config{})
		demo.want(200, "", chatPath, plain)
		idle := newRecordingRig(t, withDataDir(dir), weirtest.Config{}, Records{History: true})
		time.Sleep(time.Minute)
		demo.want(200, `"calls":1`, "/usage", "")
		idle.want(200, `"rows":[]`, "/usage", "")
		wantNoFiles(t, dir)
	})
	virtual(t, "where nothing can be written it says so, and saves when it can", func(t *testing.T) {
		obstacle := filepath.Join(t.TempDir(), "data")
		if err := os.WriteFile(obstacle, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		r := newRecordingRig(t, withDataDir(obstacle), weirtest.Config{}, Records{History: true})
		time.Sleep(5 * time.Second)
		r.want(200, "history is off", "/status", "")
		r.want(200, "weir_usage_unsaved 1", "/metrics", "")
		r.want(200, "", chatPath, plain)
		time.Sleep(5 * time.Second)
		r.want(200, "history is off", "/usage", "")
		if notice := r.want(200, ",a,1,1,", "/usage?format=csv", "").header.Get("X-Weir-Notice"); !strings.Contains(notice, "history is off") {
			t.Errorf("the CSV comes with %q", notice)
		}

		if err := os.Remove(obstacle); err != nil {
			t.Fatal(err)
		}
		time.Sleep(5 * time.Second)
		r.want(200, `"notices":[]`, "/usage", "")
		if _, err := os.Stat(filepath.Join(obstacle, "usage", "2000-01-01.json")); err != nil {
			t.Error(err)
		}
		if log := r.logged(); strings.Count(log, "usage history is off") != 1 || strings.Count(log, "usage history is on") != 1 {
			t.Error(log)
		}
	})
}

func linesOf(t *testing.T, path string) []string {
	t.Helper()
	synctest.Wait()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

// limited is a disk with room for so many more bytes.
type limited struct {
	strings.Builder
	room int
}

func (l *limited) Write(p []byte) (int, error) {
	n, _ := l.Builder.Write(p[:min(len(p), l.room)])
	l.room -= n
	if n < len(p) {
		return n, errors.New("the disk is full")
	}
	return n, nil
}

func TestARequestThatIsPassedThroughIsLoggedAsUnpriced(t *testing.T) {
	for _, c := range []struct {
		event weir.Event
		want  bool
	}{
		{weir.Event{Verdict: weir.OK}, true},
		{weir.Event{Verdict: weir.OK, Operation: "count_tokens"}, false},
		{weir.Event{Status: 404}, false},
	} {
		if got := accessLineOf(&c.event).Unpriced; got != c.want {
			t.Errorf("%+v: unpriced is %v", c.event, got)
		}
	}
}

func TestAccessLog(t *testing.T) {
	virtual(t, "a line tells of the whole call", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "access.log")
		provider := weirtest.Config{FirstToken: time.Second, Script: weirtest.Always(weirtest.Status(429).WithHeader("Retry-After", "1")).First(1)}
		r := newRecordingRig(t, models, provider, Records{AccessLog: path})
		id := r.want(200, "[DONE]", chatPath, streamed).header.Get("X-Weir-Request-Id")
		r.want(404, "", chatPath, `{"model":"nothing"}`)

		lines := linesOf(t, path)
		if len(lines) != 2 || strings.Contains(lines[0], "planted") {
			t.Fatal(lines)
		}
		got := gjson.Get(lines[0], "[time,request_id,route,model,provider,operation,stream,status,outcome,attempts,output_tokens,estimated]").Raw
		want := `["2000-01-01T00:00:00.000Z","` + id + `","chat","a","p","chat",true,200,"ok",2,16,false]`
		waited := gjson.Get(lines[0], "wait_ms").Float()
		worked := gjson.Get(lines[0], "duration_ms").Float() - waited
		if got != want || waited < 1000 || worked < 999 || worked > 1001 {
			t.Error(lines[0])
		}
		if got := gjson.Get(lines[1], "[status,outcome,attempts,cost]").Raw; got != `[404,"model_not_found",0,0.00]` {
			t.Error(lines[1])
		}
	})
	virtual(t, "it appends, and follows a rotation", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "access.log")
		if err := os.WriteFile(path, []byte("{}\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		r := newRecordingRig(t, models, weirtest.Config{}, Records{AccessLog: path})
		for name, rotate := range map[string]func() error{
			"rename":   func() error { return os.Rename(path, path+".1") },
			"create":   func() error { return errors.Join(os.Rename(path, path+".2"), os.WriteFile(path, nil, 0o600)) },
			"truncate": func() error { return os.Truncate(path, 0) },
		} {
			r.want(200, "", chatPath, plain)
			before := linesOf(t, path)
			err := rotate()
			r.want(200, "", chatPath, plain)
			if after := linesOf(t, path); err != nil || len(before) != 2 || len(after) != 1 || !gjson.Valid(after[0]) {
				t.Errorf("%s: %v; before %q; after %q", name, err, before, after)
			}
		}
	})
	virtual(t, "a full disk spoils one line, and the loss is counted", func(t *testing.T) {
		var said strings.Builder
		var changes []error
		disk := &limited{room: 10}
		a := newAccessLog(disk, slog.New(slog.NewTextHandler(&said, nil)), func(err error) { changes = append(changes, err) })
		for range 3 {
			a.add(&weir.Event{})
			synctest.Wait()
		}
		disk.room = 1000
		a.add(&weir.Event{RequestID: "last"})
		_ = a.close()
		_, last, _ := strings.Cut(disk.String(), "\n")
		counted := strings.HasSuffix(said.String(), "lines=3\n") && strings.Count(said.String(), "\n") == 1
		if gjson.Get(last, "request_id").Str != "last" || len(changes) != 2 || !counted {
			t.Errorf("written %q; changes %v; said %q", disk, changes, &said)
		}
	})
	virtual(t, "a reader that has stopped holds nothing up", func(t *testing.T) {
		var said strings.Builder
		reader, pipe := io.Pipe()
		defer reader.Close()
		a := newAccessLog(pipe, slog.New(slog.NewTextHandler(&said, nil)), func(error) {})
		for range 100 {
			a.add(&weir.Event{})
		}
		_ = a.close()
		if !strings.Contains(said.String(), `"access log lines dropped" lines=100`) {
			t.Error(&said)
		}
	})
}
