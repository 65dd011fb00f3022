package weir

import (
	"context"
	"net/http"
	"time"

	"github.com/weir/weir/internal/credential"
	"github.com/weir/weir/internal/fleet"
)

// Config says how a [Transport] behaves. It mirrors the engine's part of weir.yaml.
//
// The zero Config is ready for use: each request goes to its own URL with its own key, state is
// kept per host, model and key, and limits are learned from the provider.
type Config struct {
	// Defaults apply to every model. A model overrides them one setting at a time.
	Defaults Policy `yaml:"defaults"`
	// Providers are the servers that models live on, by name.
	Providers map[string]Provider `yaml:"providers"`
	// Models are what a request can ask for, by name. A name that ends in "*", as "claude-*" does,
	// stands for every other name that begins so, each with its own state. The longest such prefix
	// wins, and "*" alone is the shortest.
	Models map[string]Model `yaml:"models"`
	// Routes are lists of models that stand in for one another. A request asks for a route as it
	// would for a model, and a route wins over a model of the same name.
	Routes map[string]Route `yaml:"routes"`
	// Clients are the users of the Transport that have limits or a budget of their own, by name.
	Clients map[string]Client `yaml:"clients"`
	// Prices names a list for the models that have no Price of their own.
	Prices Prices `yaml:"prices"`

	// MaxBody bounds a request body. Zero means 64 MiB.
	MaxBody Bytes `yaml:"max_body"`
	// MaxBuffered bounds the sum of the request bodies, replies and held streams in memory. Zero
	// means 1 GiB, or a third of GOMEMLIMIT or the cgroup's limit if that is less, and at least MaxBody.
	MaxBuffered Bytes `yaml:"max_buffered"`
	// MaxReply bounds an unstreamed reply after decompression, and one event of a stream.
	// Zero means 128 MiB.
	MaxReply Bytes `yaml:"max_reply"`

	// Base sends every request in place of Weir's own connection pools. The Proxy, CAFile and Pool
	// of providers then have no effect.
	Base http.RoundTripper `yaml:"-"`
	// Store shares quotas, breakers and spend with other processes. Nil means that nothing is
	// shared, and that spend lasts as long as the Transport.
	Store Store `yaml:"-"`
	// OnEvent is told what happens, with the context of the call concerned. It is called from many
	// goroutines, on the path of requests and with no lock held, so it should return quickly.
	OnEvent func(context.Context, Event) `yaml:"-"`
}

// Store is where replicas keep what they share. Package weirredis makes one. Its methods are
// internal to Weir, and may change.
type Store interface{ fleet.Store }

// Credentials authorise calls to a [Cloud]. Packages weiraws, weirgcp and weirazure make them. Their
// methods are internal to Weir, and may change.
type Credentials interface{ credential.Source }

// Bytes is a size. In a file it may have a unit, as in 64MiB.
type Bytes int64

// Provider is a server, and the way to reach it.
type Provider struct {
	// API is the format that the server speaks. Empty means that it is told from BaseURL, and is
	// otherwise [OpenAI].
	API API `yaml:"api"`
	// BaseURL includes the version, as in https://api.openai.com/v1. With a Cloud, one that has no path
	// only replaces the host that Region would give.
	BaseURL string `yaml:"base_url" secret:"url"`
	// Cloud names the cloud that serves the models. Empty means a plain server.
	Cloud Cloud `yaml:"cloud"`
	// Region is the cloud's region or location.
	Region string `yaml:"region"`
	// Project is the Google Cloud project, for [Vertex].
	Project string `yaml:"project"`
	// APIKey replaces the caller's key. Without one, the caller's key is passed on if it was meant
	// for this provider: the request's URL has the same host or, where it has none, this is the
	// provider of the first model listed.
	APIKey string `yaml:"api_key" secret:"true"`
	// APIKeyFile names a file that holds the key, in place of APIKey. It is read again when it changes.
	// While it is empty or missing, the last good key stays in use.
	APIKeyFile string `yaml:"api_key_file"`
	// Credentials are what a provider with a Cloud and no key needs. The caller's key never goes to a cloud.
	Credentials Credentials `yaml:"-"`
	// AuthHeader names the header that carries APIKey. Empty means the one that the vendor expects.
	AuthHeader string `yaml:"auth_header"`
	// Headers are set on every request.
	Headers map[string]string `yaml:"headers" secret:"true"`
	// Vendor names whose habits the server has, such as how it counts tokens against a limit.
	// Empty means that it is told from the host of BaseURL.
	Vendor string `yaml:"vendor"`
	// CapField is the name under which OpenAI chat requests give it their output cap: "max_tokens" or
	// "max_completion_tokens". Empty means the vendor's, to which a caller's own cap is renamed only
	// where the other name is known to fail.
	CapField string `yaml:"cap_field"`
	// StreamUsage says whether Weir may ask OpenAI-style streams to report their usage, which it
	// does where tokens are limited or priced. Nil means true.
	StreamUsage *bool `yaml:"stream_usage"`
	// Passthrough lists the paths below BaseURL, such as "/files", that requests with no host may reach
	// on the configured key, besides model calls, the list of models, and inference on a listed name
	// that has no budget to get around. "/" allows all. No limit or budget counts them.
	Passthrough []string `yaml:"passthrough"`
	// Proxy is the URL of an HTTP or SOCKS5 proxy. Empty means that HTTPS_PROXY, HTTP_PROXY and
	// NO_PROXY decide.
	Proxy string `yaml:"proxy" secret:"url"`
	// CAFile names a PEM file of certificate authorities to trust besides the system's.
	CAFile string `yaml:"ca_file"`
	Pool   Pool   `yaml:"pool"`
}

// API is a family of wire formats that one vendor has defined.
type API string

// The APIs.
const (
	OpenAI    API = "openai"    // chat completions, responses and embeddings
	Anthropic API = "anthropic" // messages
	Gemini    API = "gemini"    // generateContent
)

// Cloud is a platform that serves models at addresses of its own, and authorises calls in its own way.
type Cloud string

// The clouds.
const (
	Bedrock Cloud = "bedrock" // Amazon Bedrock
	Vertex  Cloud = "vertex"  // Google's Vertex AI
	Azure   Cloud = "azure"   // Azure OpenAI and Microsoft Foundry
)

// Pool sizes a provider's keep-alive connections. Nil means the default, and zero no limit.
type Pool struct {
	// Connections bounds the open connections. The default is no limit.
	Connections *int `yaml:"connections"`
	// IdleConnections bounds those kept for reuse. The default is 256.
	IdleConnections *int `yaml:"idle_connections"`
	// IdleTime is how long an unused connection is kept. The default is 90 s.
	IdleTime *time.Duration `yaml:"idle_time"`
	// Wait is how long an attempt waits for one of Connections to come free. The default is 30 s.
	Wait *time.Duration `yaml:"wait"`
}

// Model is one model at one provider. It has its own quota, breaker and price.
type Model struct {
	// Provider is a key of Config.Providers. Empty means the host that the request is addressed to.
	Provider string `yaml:"provider"`
	// Name is the provider's name for the model, where that differs.
	Name string `yaml:"name"`
	// Fallback names a route. A request that asks for this model by name goes on to its models.
	Fallback string `yaml:"fallback"`
	// Endpoint is "chat" or "responses", for a model of an OpenAI-compatible provider that should get all
	// calls there. By default a call in either format goes as it is, and through chat if the server turns
	// out to have no /responses.
	Endpoint string `yaml:"endpoint"`
	// Price is what its tokens cost. Nil means the cost that the provider reports or else the price in
	// Config.Prices, and with neither the model is unpriced.
	Price *Price `yaml:"price"`
	// Weight is its share of the new conversations in a balanced route, while it has room. Nil means 1.
	// A route in which no model has a weight goes by free quota.
	Weight *float64 `yaml:"weight"`
	// Disabled takes it out of service. Attempts in flight finish, and all other calls go on to their
	// next model. What has been learned of it is kept.
	Disabled bool `yaml:"disabled"`
	// Params change the requests that it gets. Nil means no change.
	Params *Params `yaml:"params"`

	Policy `yaml:",inline"`
}

// Params are changes to the body of a call as one model gets it, which is after any translation. A field
// is named by its path, with dots between the keys, as in "generationConfig.topK". They apply in the order
// below. A request that counts tokens gets only Drop, and a signed one is never changed.
type Params struct {
	// Drop lists the fields to leave out.
	Drop []string `yaml:"drop"`
	// Set gives fields their values, in place of the caller's. A value is anything that encoding/json takes.
	// A field that is known to belong only to the provider's other formats is not set.
	Set map[string]any `yaml:"set"`
	// MaxOutput is the highest output cap, and the cap of a request that has none. Zero means no bound.
	MaxOutput int `yaml:"max_output"`
}

// Price is in dollars per million tokens.
type Price struct {
	Input  float64 `yaml:"input"`
	Output float64 `yaml:"output"`
	// CacheRead and CacheWrite price input that is read from or written to the provider's prompt
	// cache. Nil means the price of Input.
	CacheRead  *float64 `yaml:"cache_read"`
	CacheWrite *float64 `yaml:"cache_write"`
	// CacheWrite1h prices writes that Anthropic keeps for an hour. Nil means the price of CacheWrite.
	CacheWrite1h *float64 `yaml:"cache_write_1h"`
}

// Route is a list of models that stand in for one another.
type Route struct {
	// Models are keys of Config.Models or, failing that, of Config.Routes. A route within a route keeps
	// its own Order.
	Models []string `yaml:"models"`
	// Order is the order in which they are tried. Empty means [OrderListed].
	Order Order `yaml:"order"`
	// Stream says when a stream is handed on. Empty means [StreamLive].
	Stream StreamMode `yaml:"stream"`
}

// StreamMode is when a route hands a stream on to its caller.
type StreamMode string

// The modes of a stream.
const (
	StreamLive  StreamMode = "live"  // from its first content
	StreamWhole StreamMode = "whole" // once it is complete, so that it can be retried wherever it breaks
)

// Order is the order in which a route tries its models.
type Order string

// The orders of a route.
const (
	OrderListed   Order = "listed"   // as written
	OrderCheapest Order = "cheapest" // by input plus output price, with unpriced models last
	OrderBalanced Order = "balanced" // by free quota and health, keeping each conversation on one model
)
