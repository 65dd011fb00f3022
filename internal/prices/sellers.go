package prices

import (
	"net/url"
	"slices"
	"strings"

	"github.com/weir/weir/internal/wire/vendors"
)

// Provider is what tells whose prices apply to a server. Any of it may be empty.
type Provider struct {
	// BaseURL is the server's address, of which only the host counts.
	BaseURL string
	// The others are as in the configuration, once it has its defaults.
	Cloud, Region, Vendor, API string
}

// seller is a provider as the list knows it. The zero seller is one that it does not know.
type seller struct {
	name     string   // Weir's for the cloud or the vendor, if it has one
	domains  []string // each with its subdomains; a vendor's own need not be repeated
	prefixes []string // of its keys, the best first
	// qualifiers may stand before a name and leave it the same model. An entry that has one is preferred.
	qualifiers []string
	selfHosted bool // its users run it themselves

	region string
	// presumed says that nothing points to it but the format that the server speaks, as a proxy might.
	presumed bool
}

// bedrockGeographies begin the IDs of the inference profiles that spread a model over regions.
var bedrockGeographies = []string{"global.", "us.", "us-gov.", "eu.", "apac.", "au.", "jp.", "ca."}

var sellers = []seller{
	{name: "openai", prefixes: []string{"openai"}},
	{name: "anthropic", prefixes: []string{"anthropic"}},
	{name: "gemini", prefixes: []string{"gemini"}, qualifiers: []string{"models/"}},
	{name: "azure", prefixes: []string{"azure", "azure_ai"}},
	{name: "bedrock", prefixes: []string{"bedrock"}, qualifiers: bedrockGeographies},
	{name: "bedrock-mantle", prefixes: []string{"bedrock_mantle", "bedrock"}},
	{name: "vertex", domains: []string{"googleapis.com"}, prefixes: []string{"vertex_ai"}, qualifiers: []string{"google/"}},
	{name: "openrouter", prefixes: []string{"openrouter"}},
	{name: "groq", prefixes: []string{"groq"}},
	{name: "deepseek", prefixes: []string{"deepseek"}},
	{name: "mistral", prefixes: []string{"mistral"}},
	{domains: []string{"x.ai"}, prefixes: []string{"xai"}},
	{domains: []string{"perplexity.ai"}, prefixes: []string{"perplexity"}},
	{domains: []string{"together.xyz", "together.ai"}, prefixes: []string{"together_ai"}},
	{domains: []string{"fireworks.ai"}, prefixes: []string{"fireworks_ai"}},
	{domains: []string{"cerebras.ai"}, prefixes: []string{"cerebras"}},
	{domains: []string{"deepinfra.com"}, prefixes: []string{"deepinfra"}},
	{domains: []string{"sambanova.ai"}, prefixes: []string{"sambanova"}},
	{domains: []string{"moonshot.ai"}, prefixes: []string{"moonshot"}},
	{domains: []string{"z.ai"}, prefixes: []string{"zai"}},
	{domains: []string{"voyageai.com"}, prefixes: []string{"voyage"}},
	{domains: []string{"dashscope-intl.aliyuncs.com"}, prefixes: []string{"dashscope"}},
	{domains: []string{"ai-gateway.vercel.sh"}, prefixes: []string{"vercel_ai_gateway"}},
	{name: "ollama", prefixes: []string{"ollama"}, selfHosted: true},
}

// sellerOf goes by the provider's cloud, then by its host, and last by the vendor whose habits it has.
func sellerOf(p Provider) seller {
	var host string
	if u, err := url.Parse(p.BaseURL); err == nil {
		host = strings.ToLower(u.Hostname())
	}
	atHost := vendors.Of(host).Name
	servesHost := func(domain string) bool { return strings.HasSuffix("."+host, "."+domain) }
	clues := []func(seller) bool{
		// One cloud may have several services, each a vendor whose name begins with the cloud's.
		func(s seller) bool { return p.Cloud != "" && s.name == p.Vendor && strings.HasPrefix(s.name, p.Cloud) },
		func(s seller) bool { return p.Cloud != "" && s.name == p.Cloud },
		func(s seller) bool { return s.name == atHost },
		func(s seller) bool { return slices.ContainsFunc(s.domains, servesHost) },
	}
	for _, clue := range clues {
		if i := slices.IndexFunc(sellers, clue); i >= 0 {
			s := sellers[i]
			s.region = p.Region
			return s
		}
	}
	for _, s := range sellers {
		if p.Vendor != "" && s.name == p.Vendor {
			s.presumed = p.Vendor == p.API
			return s
		}
	}
	return seller{presumed: true}
}

// keys returns those under which the list may have the seller's model of that name, the best first.
func (s *seller) keys(name string) (keys []string) {
	if s.presumed {
		keys = append(keys, name)
	}
	names := []string{name}
	for _, qualifier := range s.qualifiers {
		if bare, found := strings.CutPrefix(name, qualifier); found {
			names = append(names, bare)
		}
	}
	for _, name := range names {
		for _, prefix := range s.prefixes {
			if s.region != "" {
				keys = append(keys, prefix+"/"+s.region+"/"+name)
			}
			keys = append(keys, prefix+"/"+name)
		}
		keys = append(keys, name)
	}
	return keys
}

// mayUse reports whether an entry that has one of the seller's keys is about its model. A key with no prefix
// is the model's own name, and stands in where the seller has no entry. But a name with a slash in it can
// spell another seller's key by chance, as OpenRouter's "deepseek/deepseek-chat" does.
func (s *seller) mayUse(e *Entry) bool {
	prefix, _, hasPrefix := strings.Cut(e.Key, "/")
	isOwn := slices.Contains(s.prefixes, prefix) || slices.Contains(s.prefixes, e.seller)
	return s.presumed || !hasPrefix || isOwn
}

// believe returns an entry as it holds for the seller. LiteLLM's list has zeros for models that are free, but
// also where a price is unknown or varies, as for OpenRouter's "openrouter/auto". So they mean free only on
// a server that may be the operator's own.
func (s *seller) believe(e *Entry) *Entry {
	mayBeFree := s.presumed || s.selfHosted
	if mayBeFree || !e.Priced() || !allZero(e.prices) {
		return e
	}
	const flaw = "its prices are zero, which may mean unknown; if the model is free, give it a price of 0"
	return &Entry{Key: e.Key, Flaw: flaw, MaxInput: e.MaxInput}
}
