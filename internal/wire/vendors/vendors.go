// Package vendors says how providers that speak the same format differ: in what they call things, in
// how they are addressed, and in what they count against a limit. A vendor is one row in a table.
package vendors

import (
	"net/url"
	"strings"

	"github.com/weir/weir/internal/wire/format"
)

// Vendor is how one provider differs from the others. All share the one Vendor of a name, or
// a copy that ForModel has made, and none may change it.
type Vendor struct {
	Name string
	// CapField is the name of the output cap in a chat request.
	CapField string
	// OnlyCap says that the cap's other name is refused or ignored.
	OnlyCap bool
	// PickyCap says that some models refuse or ignore the other name.
	PickyCap bool
	// KeyHeader carries the API key: as a bearer token if it is Authorization, and otherwise bare.
	KeyHeader string
	// API is the format that it speaks best, if that is not OpenAI's.
	API format.API
	// Deployments says that it takes the model in the path, as Azure does.
	Deployments bool
	// HasResponses says that it serves all of its models in the Responses format.
	HasResponses bool

	domains     []string // each with its subdomains
	awsService  string   // is in the names of its hosts, if those are in AWS's domains
	meter       meter
	noRefund    bool // What was counted on arrival stays counted.
	freeCache   bool // Input read from the prompt cache does not count.
	failedCount bool // A call that ends in an error status counts too.
	burnsDown   bool // Some models' output counts several times over.
	extraOutput int  // how many more times than once, in a Vendor that ForModel has made
}

const (
	bearer = "Authorization"
	oldCap = "max_tokens"
	newCap = "max_completion_tokens"
)

// commonAPI is the API that a server is taken to speak when nothing else is known of it.
const commonAPI format.API = "openai"

// table begins with the vendor that stands for all unknown servers. Each API has its maker here, under
// the API's own name.
var table = [...]Vendor{
	{Name: "generic", CapField: oldCap, KeyHeader: bearer},
	{
		Name: "openai", CapField: newCap, PickyCap: true, KeyHeader: bearer,
		HasResponses: true,
		domains:      []string{"api.openai.com"},
		meter:        largerOfTheTwo, noRefund: true, failedCount: true,
	},
	{
		Name: "azure", CapField: newCap, PickyCap: true, KeyHeader: "Api-Key", Deployments: true,
		HasResponses: true,
		domains: []string{
			"openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com", "openai.azure.us",
		},
		noRefund: true, failedCount: true,
	},
	{
		Name: "anthropic", API: "anthropic", CapField: oldCap, KeyHeader: bearer,
		domains: []string{"api.anthropic.com"},
		meter:   inputPlusOutput, freeCache: true,
	},
	{
		Name: "gemini", API: "gemini", CapField: oldCap, KeyHeader: bearer,
		domains: []string{"generativelanguage.googleapis.com"},
		meter:   inputOnly,
	},
	{Name: "bedrock", CapField: oldCap, KeyHeader: bearer, awsService: "bedrock-runtime", freeCache: true, burnsDown: true},
	{Name: "bedrock-mantle", CapField: oldCap, KeyHeader: bearer, awsService: "bedrock-mantle", freeCache: true},
	{Name: "deepseek", CapField: oldCap, OnlyCap: true, KeyHeader: bearer, domains: []string{"api.deepseek.com"}},
	{Name: "openrouter", CapField: oldCap, KeyHeader: bearer, domains: []string{"openrouter.ai"}},
	{Name: "groq", CapField: newCap, KeyHeader: bearer, domains: []string{"api.groq.com"}, freeCache: true},
	{Name: "mistral", CapField: oldCap, OnlyCap: true, KeyHeader: bearer, domains: []string{"mistral.ai"}},
	{Name: "ollama", CapField: oldCap, OnlyCap: true, KeyHeader: bearer, domains: []string{"ollama.com"}},
	{Name: "vllm", CapField: oldCap, KeyHeader: bearer},
	{Name: "llama.cpp", CapField: oldCap, KeyHeader: bearer},
}

func generic() *Vendor { return &table[0] }

// Of returns the vendor that serves from a host, which may have a port, or the generic one.
func Of(host string) *Vendor {
	host = (&url.URL{Host: host}).Hostname()
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	onAWS := within(host, "amazonaws.com") || within(host, "api.aws")
	for i := range table {
		if service := table[i].awsService; onAWS && service != "" && strings.Contains(host, service) {
			return &table[i]
		}
		for _, domain := range table[i].domains {
			if within(host, domain) {
				return &table[i]
			}
		}
	}
	return generic()
}

// within reports whether host is domain, or one of its subdomains.
func within(host, domain string) bool {
	front, ok := strings.CutSuffix(host, domain)
	return ok && (front == "" || strings.HasSuffix(front, "."))
}

// For is Of, except that an unknown host, or Azure's for another maker's models, is taken to have the
// habits of its API's maker.
func For(host string, api format.API) *Vendor {
	v := Of(host)
	hostsAnyMaker := v == generic() || v.Deployments
	if hostsAnyMaker && api != commonAPI && api != "" {
		return Named(string(api))
	}
	return v
}

// Named returns the vendor of that name, or nil.
func Named(name string) *Vendor {
	for i := range table {
		if table[i].Name == name {
			return &table[i]
		}
	}
	return nil
}

// Names returns every name that Named knows.
func Names() []string {
	names := make([]string, len(table))
	for i := range table {
		names[i] = table[i].Name
	}
	return names
}
