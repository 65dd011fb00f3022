package messages

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/frame"
	"github.com/weir/weir/internal/wire/jsonscan"
)

// This file is about callers whose own SDK has addressed Claude on Bedrock or Vertex.

// Enveloped returns the call that a POST to Claude on Bedrock or Vertex is, and reports whether it is one.
func Enveloped(path string, h http.Header) (format.Endpoint, bool) {
	for _, ending := range [...]string{InvokePath, InvokeStreamPath} {
		if front, ok := strings.CutSuffix(path, ending); ok {
			return onBedrock(front, ending, h)
		}
	}
	for _, ending := range [...]string{RawPredictPath, StreamRawPredictPath} {
		if front, ok := strings.CutSuffix(path, ending); ok {
			return onVertex(front, ending)
		}
	}
	return format.Endpoint{}, false
}

// onBedrock has to tell Claude from the other models, which take other formats at the same path. The ARN of
// an application's profile does not name its model, so then only Anthropic's own SDK shows it.
func onBedrock(front, ending string, h http.Header) (format.Endpoint, bool) {
	_, model, _ := strings.Cut(front, "/model/")
	isClaude := strings.Contains(model, "anthropic.claude") || strings.HasPrefix(h.Get("User-Agent"), "Anthropic")
	return format.Endpoint{
		Format:    invoke{},
		API:       API,
		Operation: Operation,
		Path:      ending,
		PathModel: model,
		Events:    ending == InvokeStreamPath,
		Enveloped: true,
	}, model != "" && isClaude
}

func onVertex(front, ending string) (format.Endpoint, bool) {
	model := format.SegmentAfter(front, "/publishers/anthropic/models/")
	e := format.Endpoint{Format: Format{}, API: API, Operation: Operation, Path: ending, PathModel: model, Enveloped: true}
	if model == CountingModel {
		e.Operation = format.CountOperation
		e.PathModel = ""
	}
	return e, model != ""
}

// invoke is the format as a caller of Bedrock has it. The path says whether to stream, and errors are AWS's.
type invoke struct{ Format }

// ReadRequest implements format.RequestEditor.
func (f invoke) ReadRequest(r *format.Request) error {
	err := f.Format.ReadRequest(r)
	r.Stream = r.Events
	return err
}

// exceptionName matches the name of one of AWS's errors, which begins with a small letter only in a stream.
var exceptionName = regexp.MustCompile(`^[A-Za-z]{1,64}Exception$`)

// NewError implements format.ErrorWriter. AWS's SDKs choose the error's Go type by "__type".
func (invoke) NewError(status int, code, message string) json.RawMessage {
	name := exceptionFor(status)
	if exceptionName.MatchString(code) {
		name = strings.ToUpper(code[:1]) + code[1:]
	}
	return jsonscan.Encode(map[string]string{"__type": name, "message": message})
}

// Fits implements format.ErrorWriter.
func (invoke) Fits(gjson.Result) bool { return false }

// WrapBody implements format.ErrorWriter.
func (invoke) WrapBody(object json.RawMessage) []byte { return object }

// WrapEvent implements format.ErrorWriter. The object is one that NewError has made, since no other fits.
func (invoke) WrapEvent(object json.RawMessage, _, _ string) []byte {
	name := gjson.GetBytes(object, "__type").Str
	return frame.Exception(strings.ToLower(name[:1])+name[1:], object)
}

// exceptionFor returns what Bedrock calls the errors of a status.
func exceptionFor(status int) string {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return "AccessDeniedException"
	case http.StatusNotFound:
		return "ResourceNotFoundException"
	case http.StatusTooManyRequests:
		return "ThrottlingException"
	case http.StatusServiceUnavailable, statusOverloaded:
		return "ServiceUnavailableException"
	case http.StatusGatewayTimeout:
		return "ModelTimeoutException"
	}
	if status < http.StatusInternalServerError {
		return "ValidationException"
	}
	return "InternalServerException"
}
