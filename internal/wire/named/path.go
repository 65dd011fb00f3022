package named

import (
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// These lists hold what runs a model and leaves nothing behind in an account. Whatever is missing from
// them is taken to reach the account, so a provider's new path is closed until it is known.
var (
	// inferenceEndings are paths below an API's version.
	inferenceEndings = append([]string{
		"/completions", "/complete", "/fim/completions",
		"/audio/speech", "/audio/transcriptions", "/audio/translations",
		"/images/generations", "/images/edits", "/images/variations",
		"/moderations", "/chat/moderations", "/classify", "/classifications", "/ocr",
		"/rerank", "/reranking", "/score", "/pooling", "/embed", "/multimodalembeddings", "/contextualizedembeddings",
		"/tokenize", "/detokenize", "/responses/input_tokens", "/responses/compact",
	}, namedInQuery...)
	// namedInQuery are Deepgram's, whose bodies hold only the audio or the text.
	namedInQuery = []string{"/listen", "/speak"}
	// inferenceMethods follow a model's name in Gemini's paths.
	inferenceMethods = []string{
		":predict", ":generateText", ":generateMessage", ":generateAnswer", ":embedText", ":batchEmbedText",
		":countTextTokens", ":countMessageTokens", ":computeTokens",
	}
)

// uploadPaths begin the paths of files, which name no model and may be of any size.
var uploadPaths = []string{"/files", "/uploads"}

// A version leads a path in the gateway. In a URL with a host, a provider may put anything before it.
var (
	leadingVersion = regexp.MustCompile(`^/(?:openai/v1|v1beta/openai|v1beta|v1|openai)(/.*)$`)
	innerVersion   = regexp.MustCompile(`^(?:.*?/(?:openai/v1|v1beta/openai|v\d\w*|openai))?(/.*)$`)
)

// Path is what a request's method and path say of it.
type Path struct {
	// Inference says that the path only runs or describes a model.
	Inference bool
	// Ending is the path below the version and any deployment, as "/audio/speech" is. It is empty unless
	// the path is one of inference, and is not below /models.
	Ending string
	// Method is what follows the name in a path below /models, as ":predict" does.
	Method string
	// Retrieves says that the request asks for the description of a model.
	Retrieves bool

	inPath        string // the model that the path names, if any
	before, after string // the rest of that path
	upload        bool
}

func readPath(method string, u *url.URL) Path {
	version := leadingVersion
	if u.Host != "" {
		version = innerVersion
	}
	clean := path.Clean(u.Path)
	match := version.FindStringSubmatch(clean)
	if match == nil {
		return Path{}
	}
	below := match[1]

	var p Path
	if rest, ok := strings.CutPrefix(below, "/models/"); ok {
		p = readModelPath(method, rest)
	} else {
		p = readOtherPath(method, below)
	}
	p.before = strings.TrimSuffix(clean, p.inPath+p.after)
	return p
}

// readModelPath reads what follows /models/. A name may hold slashes and colons.
func readModelPath(method, rest string) Path {
	if method == http.MethodGet {
		return Path{Inference: true, Retrieves: true, inPath: rest}
	}
	colon := strings.LastIndexByte(rest, ':')
	if method != http.MethodPost || colon < 0 {
		return Path{}
	}
	verb := rest[colon:]
	return Path{Inference: slices.Contains(inferenceMethods, verb), Method: verb, inPath: rest[:colon], after: verb}
}

func readOtherPath(method, below string) Path {
	var p Path
	if rest, ok := strings.CutPrefix(below, "/deployments/"); ok && method == http.MethodPost {
		p.inPath, _, _ = strings.Cut(rest, "/")
		below = rest[len(p.inPath):]
		p.after = below
	}
	if method == http.MethodPost && slices.Contains(inferenceEndings, below) {
		p.Inference = true
		p.Ending = below
	}
	p.upload = slices.ContainsFunc(uploadPaths, func(prefix string) bool { return strings.HasPrefix(below, prefix) })
	return p
}

// ByDeployment reports whether the path names its model as an Azure deployment.
func (p *Path) ByDeployment() bool { return p.inPath != "" && p.Method == "" && !p.Retrieves }
