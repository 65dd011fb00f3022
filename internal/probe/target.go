package probe

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/credential"
	"github.com/weir/weir/internal/ping"
	"github.com/weir/weir/internal/prefix"
	"github.com/weir/weir/internal/redact"
	"github.com/weir/weir/internal/wire/vendors"
)

const needsCallersKey = "Its provider has no key of its own, and relies on the caller's."

// These are what a model's name gives away. One whose name says nothing is asked for text first.
var (
	embeddingName = regexp.MustCompile(`(?i)embed`)
	mediaName     = regexp.MustCompile(
		`(?i)\b(whisper|transcribe|tts|audio|realtime|dall-e|imagen?|sora|veo|moderation|rerank(er)?)\b`)
)

// target is a model to be probed, with its settings resolved.
type target struct {
	name     string
	model    weir.Model
	provider weir.Provider
}

// alias returns the model's name in the probe's engine. Gemini's calls name the model in their path, where
// it can have no slash.
func (t target) alias() string { return url.QueryEscape(t.name) }

// providersName returns the name by which the provider is asked for the model.
func (t target) providersName() string { return cmp.Or(t.model.Name, t.name) }

// whySkipped returns the reason not to call the model, or "".
func (t target) whySkipped() string {
	switch {
	case t.model.Disabled:
		return "It is disabled."
	case prefix.Is(t.name):
		return "It stands for many names. List one of them as a model to have it probed."
	case mediaName.MatchString(t.providersName()):
		return "By its name it is not for text or embeddings, and the probe has no tiny call for it."
	case !t.holdsKey() && t.isKnownService():
		return needsCallersKey
	}
	return ""
}

func (t target) holdsKey() bool { return config.HoldsKey(t.provider) }

// isKnownService reports whether the provider is a vendor's own service, which is sure to want a key. Any
// other may be a server that needs none, and only a call can tell.
func (t target) isKnownService() bool {
	u, err := url.Parse(t.provider.BaseURL)
	return err == nil && vendors.Of(u.Host) != vendors.Named("generic")
}

// operations returns those of its provider's own API that the model may serve, the likeliest first.
func (t target) operations() []ping.Operation {
	embeds := embeddingName.MatchString(t.providersName())
	switch {
	case t.provider.API == weir.Anthropic:
		return []ping.Operation{ping.Messages}
	case t.provider.API == weir.Gemini && embeds:
		return []ping.Operation{ping.EmbedContent}
	case t.provider.API == weir.Gemini:
		return []ping.Operation{ping.GenerateContent}
	case embeds:
		return []ping.Operation{ping.Embeddings, ping.Chat}
	case t.model.Endpoint == string(ping.Responses):
		return []ping.Operation{ping.Responses}
	case t.model.Endpoint == string(ping.Chat):
		return []ping.Operation{ping.Chat, ping.Embeddings}
	}
	return []ping.Operation{ping.Chat, ping.Responses, ping.Embeddings}
}

// firstCap returns the output cap of the first call. The engine would drop a budget for thinking that does
// not fit under a tiny cap, and the call would then not be as in service.
func (t target) firstCap() int {
	if t.model.Params == nil {
		return ping.TinyCap
	}
	for field := range t.model.Params.Set {
		if section, _, _ := strings.Cut(field, "."); section == "thinking" || section == "reasoning" {
			return t.roomyCap()
		}
	}
	return ping.TinyCap
}

// roomyCap returns the output cap for a model that a tiny one does not suit. A budget for thinking that the
// operator has set must fit under the operator's own cap, so that is used where it is higher.
func (t target) roomyCap() int {
	roomy := ping.RoomyCap
	if t.model.MaxTokens != nil {
		roomy = max(roomy, *t.model.MaxTokens)
	}
	if t.model.Params != nil {
		roomy = max(roomy, t.model.Params.MaxOutput)
	}
	return roomy
}

// notesOn returns what the operator should know of a model that has answered q.
func (t target) notesOn(q ping.Question) []string {
	if q.Operation == ping.Responses && t.model.Endpoint == "" {
		return []string{"It refused chat, and answered at /responses. Set endpoint: responses, so that every caller reaches it."}
	}
	return nil
}

// withoutSecrets takes the provider's credentials out of text. The engine has done so for those that it
// knows as keys, but not for what a URL or any header may hold.
func (t target) withoutSecrets(text string) string {
	secrets := []string{t.provider.APIKey}
	if path := t.provider.APIKeyFile; path != "" {
		key, _ := credential.ReadKey(path) // If the file has just gone, the engine's pass still stands.
		secrets = append(secrets, key)
	}
	for _, value := range t.provider.Headers {
		secrets = append(secrets, strings.TrimPrefix(value, "Bearer "))
	}
	for _, address := range []string{t.provider.BaseURL, t.provider.Proxy} {
		for _, secret := range secretsIn(address) {
			secrets = append(secrets, secret, url.QueryEscape(secret))
		}
	}
	clean := []byte(text)
	for _, secret := range secrets {
		clean = redact.SecretsOf(secret, nil).FromError(clean)
	}
	return string(clean)
}

// secretsIn returns the password of a URL, and the values in its query.
func secretsIn(address string) []string {
	u, err := url.Parse(address)
	if err != nil {
		return nil
	}
	password, _ := u.User.Password()
	secrets := []string{password}
	for _, values := range u.Query() {
		secrets = append(secrets, values...)
	}
	return secrets
}
