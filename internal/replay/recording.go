package main

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/tidwall/gjson"
)

// recording is one exchange with a provider.
type recording struct {
	File string `json:"file"` // where it came from, to name it in the report
	API  string `json:"api"`  // openai, anthropic or gemini
	Op   string `json:"op"`   // such as chat/completions, messages or streamGenerateContent
	// Model and SSE are what the URL of a call to Gemini said.
	Model   string `json:"model"`
	SSE     bool   `json:"sse"`
	Request string `json:"request"`

	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"` // by their names in lower case
	Body    string            `json:"body"`    // decompressed
}

func (r *recording) path() string {
	if r.API != "gemini" {
		return "/v1/" + r.Op
	}
	path := "/v1beta/models/" + r.Model + ":" + r.Op
	if r.SSE {
		path += "?alt=sse"
	}
	return path
}

// lacksModel reports whether the request names no model, as one to a server with a single model may not.
func (r *recording) lacksModel() bool {
	return r.Model == "" && !gjson.Get(r.Request, "model").Exists()
}

func forEachRecording(folder string, visit func(*recording) error) error {
	names, err := filepath.Glob(filepath.Join(folder, "*.jsonl.gz"))
	if err != nil {
		return err
	}
	if len(names) == 0 {
		return fmt.Errorf("%s has no files named *.jsonl.gz", folder)
	}
	for _, name := range names {
		err := forEachInFile(name, visit)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func forEachInFile(name string, visit func(*recording) error) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	lines := json.NewDecoder(text)
	for {
		var r recording
		err := lines.Decode(&r)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		err = visit(&r)
		if err != nil {
			return err
		}
	}
}
